// What can be done with a variable: change it, read it whole, and ask who set it or why it is wrong.

const vscode = require("vscode");
const { TYPE, askUntilTaken, command, required, selectedFrame, tell } = require("./session");
const { label, unlinked } = require("./text");

/** @typedef {{variable: {evaluateName: string}}} Clicked */

/** @type {string | undefined} */
let lastCopied;

/**
 * Gives the expression of the variable that has the focus. VS Code has no API for that, but its
 * Copy Value sends that expression to the adapter.
 */
async function focusedVariable() {
  const { executeCommand } = vscode.commands;
  const clipboard = await vscode.env.clipboard.readText();
  lastCopied = undefined;
  await executeCommand("list.selectAndPreserveFocus");
  await executeCommand("workbench.debug.viewlet.action.copyValue");
  await vscode.env.clipboard.writeText(clipboard);
  return lastCopied;
}

/** VS Code's own F2 edits the variable that it drew last, and not the one that has the focus. */
async function setValue() {
  const [session, expression] = [required(), await focusedVariable()];
  if (!expression) return;
  const where = { expression, frameId: selectedFrame(session) };
  const { result } = await session.customRequest("evaluate", { ...where, context: "watch" });
  await askUntilTaken({ title: `Set ${expression}`, value: result }, (value) =>
    session.customRequest("setExpression", { ...where, value }),
  );
}

/** @param {Clicked} clicked */
async function blame({ variable }) {
  const session = required();
  const asked = { expression: variable.evaluateName, frameId: selectedFrame(session) };
  /** @type {{steps: {checkpoint: string, title: string, changes: string[]}[]}} */
  const { steps } = await session.customRequest("inspector/blame", asked);
  const items = steps.map(({ checkpoint, title, changes }) => ({
    checkpoint,
    label: label(title),
    detail: label(changes.join(" · ")),
  }));
  const title = `Who set ${variable.evaluateName}? Pick a step to go there.`;
  const choice = await vscode.window.showQuickPick(items, { title, matchOnDetail: true });
  if (choice) await tell(`goto ${choice.checkpoint}`, session);
}

const ASKED = {
  says: "Type the wrong words.",
  calls: "Name the tool that it should not have called.",
  wrong: "Type an expression that is true of the wrong value.",
};

/**
 * From the palette there is no variable, and the last reply is meant.
 * @param {Clicked} [clicked]
 */
async function why(clicked) {
  const session = required();
  const asked = { expression: clicked?.variable.evaluateName, frameId: selectedFrame(session) };
  /** @type {{way: keyof typeof ASKED, guess: string, text: string}} */
  const { way, guess, text } = await session.customRequest("inspector/why", asked);
  const box = { title: "What is wrong?", prompt: unlinked(`${ASKED[way]} ${text}`), value: guess };
  await askUntilTaken(box, (words) => tell(`why ${way} ${words}`, session));
}

function register() {
  return [
    command("setValue", setValue),
    command("blame", blame),
    command("why", why),
    command("readValue", (/** @type {Clicked} */ { variable }) =>
      tell(`read ${variable.evaluateName}`),
    ),
    vscode.debug.registerDebugAdapterTrackerFactory(TYPE, {
      createDebugAdapterTracker: () => ({
        onWillReceiveMessage({ arguments: given }) {
          if (given?.context === "clipboard") lastCopied = given.expression;
        },
      }),
    }),
  ];
}

module.exports = { register };
