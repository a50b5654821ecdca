// Talking to the adapter. It does the work; the extension only asks, and shows.

const vscode = require("vscode");
const { unlinked } = require("./text");

const TYPE = "inspector";

/**
 * @typedef {{thread: string, checkpoint: string, name: string}} Step
 * @typedef {{step: Step, previous: Step | null, asks: boolean, failed: boolean}} Position
 */

/** @type {WeakMap<vscode.DebugSession, Position>} */
const positions = new WeakMap();
/** @type {vscode.EventEmitter<void>} */
const moved = new vscode.EventEmitter();

function active() {
  const session = vscode.debug.activeDebugSession;
  return session?.type === TYPE ? session : undefined;
}

function required() {
  const session = active();
  if (!session) throw new Error("No recorded run is open.");
  return session;
}

function position() {
  const session = active();
  return session && positions.get(session);
}

/**
 * As if typed in the console.
 * @param {string} line
 */
async function tell(line, session = required()) {
  const asked = { expression: `:${line}`, context: "repl" };
  const { result } = await session.customRequest("evaluate", asked);
  if (result) vscode.debug.activeDebugConsole.appendLine(result);
}

/** @param {Error} error */
function complain(error) {
  vscode.window.showErrorMessage(unlinked(error.message));
  return undefined;
}

/**
 * @param {string} name
 * @param {(...given: any[]) => unknown} act
 */
function command(name, act) {
  return vscode.commands.registerCommand(`inspector.${name}`, async (...given) => {
    try {
      await act(...given);
    } catch (error) {
      complain(/** @type {Error} */ (error));
    }
  });
}

/**
 * @param {string} name
 * @param {(body: any, session: vscode.DebugSession) => Promise<unknown>} hear
 */
function onEvent(name, hear) {
  return vscode.debug.onDidReceiveDebugSessionCustomEvent(({ session, event, body }) => {
    if (session.type === TYPE && event === `inspector/${name}`) hear(body, session).catch(complain);
  });
}

function register() {
  return [
    moved,
    onEvent("position", async (body, session) => {
      positions.set(session, body);
      moved.fire();
    }),
    vscode.debug.onDidChangeActiveDebugSession(() => moved.fire()),
  ];
}

const onMove = moved.event;

module.exports = {
  TYPE,
  active,
  command,
  complain,
  onEvent,
  onMove,
  position,
  register,
  required,
  tell,
};
