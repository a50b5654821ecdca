// Buttons and keys for the console's commands, and the dialogs that those need.

const vscode = require("vscode");
const { pickThread } = require("./pickers");
const { askUntilTaken, command, onEvent, onMove, position, required, tell } = require("./session");
const { label, unlinked } = require("./text");

const MOST_BUTTONS = 4;

/**
 * @typedef {{label: string, asks: string, start: string, index?: number, isText?: boolean}} Offer
 * @typedef {{text: string, offers: Offer[]}} Question
 */

/** @type {Offer[]} */
const TYPED = [
  {
    label: "Answer with text…",
    asks: "It is sent as text, just as typed.",
    start: "",
    isText: true,
  },
  { label: "Answer with JSON…", asks: 'Such as 4711, true or {"approved": true}.', start: "" },
];

/**
 * @param {{warning: string, facts: string[]}} consent
 * @param {vscode.DebugSession} session
 */
async function askConsent({ warning, facts }, session) {
  const detail = [...facts, "", warning, "You are asked once in a session."].join("\n");
  if (await vscode.window.showWarningMessage("Run your code?", { modal: true, detail }, "Run")) {
    await tell("allow", session);
  }
}

/**
 * One choice is a button, and several are a list.
 * @param {{text: string, choices: {label: string, line: string}[]}} offer
 * @param {vscode.DebugSession} session
 */
async function offerCommands({ text, choices }, session) {
  const items = choices.map((each) => ({ ...each, label: label(each.label), title: each.label }));
  const chosen = await (items.length > 1
    ? vscode.window.showQuickPick(items, { placeHolder: text, ignoreFocusOut: true })
    : vscode.window.showInformationMessage(unlinked(text), ...items));
  if (chosen) await tell(chosen.line, session);
}

/**
 * @param {vscode.DebugSession} session
 * @returns {Promise<Question[]>}
 */
async function questionsOf(session) {
  return (await session.customRequest("inspector/questions")).questions;
}

/**
 * The step is named too: a notification may be clicked long after the cursor has moved on.
 * @param {vscode.DebugSession} session
 * @param {import("./session").Position | undefined} at
 * @param {number} index
 * @param {Offer} offer
 */
async function send(session, at, index, offer) {
  const press = (/** @type {string} */ typed) =>
    session.customRequest("inspector/answer", {
      ...at?.step,
      question: index,
      offer: offer.index,
      text: offer.isText ? JSON.stringify(typed) : typed,
    });
  await (offer.asks ? askUntilTaken({ prompt: offer.asks, value: offer.start }, press) : press(""));
}

async function answer() {
  const [session, at] = [required(), position()];
  const questions = await questionsOf(session);
  if (!questions.length) throw new Error("Nothing is asked at this step.");
  const items = questions.flatMap(({ text, offers }, index) =>
    [...offers, ...TYPED].map((offer) => ({
      label: label(offer.label),
      detail: questions.length > 1 ? label(text) : undefined,
      index,
      offer,
    })),
  );
  const title = questions.length > 1 ? `${questions.length} questions wait` : questions[0].text;
  const choice = await vscode.window.showQuickPick(items, { title });
  if (choice) await send(session, at, choice.index, choice.offer);
}

/** @type {string | undefined} */
let lastOffered;

/**
 * @param {import("./session").Position} at
 * @param {vscode.DebugSession} session
 */
async function offerAnswers(at, session) {
  const key = JSON.stringify([session.id, at.step]);
  if (!at.asks || key === lastOffered) return;
  lastOffered = key;
  const [first, ...others] = await questionsOf(session);
  if (!first) return;
  const fits = !others.length && first.offers.length <= MOST_BUTTONS;
  const buttons = (fits ? first.offers : []).map((offer) => ({ title: label(offer.label), offer }));
  /** @type {{title: string, offer?: Offer}} */
  const more = { title: buttons.length ? "Other…" : "Answer…" };
  const choice = await vscode.window.showInformationMessage(unlinked(first.text), ...buttons, more);
  if (choice) await (choice.offer ? send(session, at, 0, choice.offer) : answer());
}

async function openThread() {
  const session = required();
  const thread = await pickThread(session.workspaceFolder, session.configuration);
  if (thread !== undefined) await tell(`thread ${thread}`, session);
}

function register() {
  const { executeCommand } = vscode.commands;
  return [
    ...["run", "verify", "read", "prompt", "request", "load"].map((name) =>
      command(name, () => tell(name)),
    ),
    // VS Code has these two, but neither in its palette nor on a key.
    ...["stepBack", "reverseContinue"].map((name) =>
      command(name, () => executeCommand(`workbench.action.debug.${name}`)),
    ),
    command("answer", answer),
    command("thread", openThread),
    onEvent("consent", askConsent),
    onEvent("offer", offerCommands),
    onEvent("position", offerAnswers),
    onMove(() => executeCommand("setContext", "inspector.asks", position()?.asks)),
  ];
}

module.exports = { register };
