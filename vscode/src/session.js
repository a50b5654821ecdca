// Talking to the adapter. It does the work; the extension only asks, and shows.

const vscode = require("vscode");
const { unlinked } = require("./text");

const TYPE = "inspector";

/**
 * @typedef {{thread: string, checkpoint: string, name: string}} Step
 * @typedef {{title: string, isFork: boolean, step: Step, previous: Step | null, asks: boolean,
 *   failed: boolean}} Position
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

/** @param {vscode.DebugSession} session */
function selectedFrame(session) {
  const item = vscode.debug.activeStackItem;
  return item?.session.id === session.id && "frameId" in item ? item.frameId : undefined;
}

/**
 * Runs a command as if it were typed in the console, in the selected frame.
 * @param {string} line
 */
async function tell(line, session = required()) {
  const asked = { expression: `:${line}`, context: "repl", frameId: selectedFrame(session) };
  const { result } = await session.customRequest("evaluate", asked);
  if (result) vscode.window.showInformationMessage(unlinked(result));
}

/**
 * Asks for a text and hands it to `use`. If that fails, the box comes back with the text in it.
 * @param {vscode.InputBoxOptions} box
 * @param {(text: string) => Thenable<unknown>} use
 * @returns {Promise<void>}
 */
async function askUntilTaken(box, use) {
  const value = await vscode.window.showInputBox({ ...box, ignoreFocusOut: true });
  if (value === undefined) return;
  try {
    await use(value);
  } catch (error) {
    const prompt = unlinked(/** @type {Error} */ (error).message);
    await askUntilTaken(
      { ...box, value, valueSelection: [value.length, value.length], prompt },
      use,
    );
  }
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
  askUntilTaken,
  command,
  complain,
  onEvent,
  onMove,
  position,
  register,
  required,
  selectedFrame,
  tell,
};
