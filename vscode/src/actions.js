// Buttons and keys for the console's commands, and the dialogs that those need.

const vscode = require("vscode");
const { pickThread } = require("./pickers");
const { command, onEvent, onMove, position, required, tell } = require("./session");
const { label, unlinked } = require("./text");

const MOST_BUTTONS = 4;

/**
 * @typedef {{label: string, asks: string, start: string, index?: number}} Offer
 * @typedef {{text: string, offers: Offer[]}} Question
 */

/** @type {Offer} */
const OTHER = { label: "", asks: "The answer, as text or JSON.", start: "" };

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
  const box = { prompt: offer.asks, value: offer.start, ignoreFocusOut: true };
  const text = offer.asks ? await vscode.window.showInputBox(box) : "";
  if (text === undefined) return;
  const answer = {
    ...at?.step,
    question: index,
    offer: offer.index,
    text,
  };
  await session.customRequest("inspector/answer", answer);
}

async function answer() {
  const [session, at] = [required(), position()];
  const questions = await questionsOf(session);
  if (!questions.length) throw new Error("Nothing is asked at this step.");
  const items = questions.flatMap(({ text, offers }, index) =>
    [...offers, OTHER].map((offer) => ({
      label: label(offer === OTHER ? "Type an answer…" : offer.label),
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
  const more = { title: buttons.length ? "Other…" : "Answer…", offer: OTHER };
  const choice = await vscode.window.showInformationMessage(unlinked(first.text), ...buttons, more);
  if (choice) await (fits ? send(session, at, 0, choice.offer) : answer());
}

async function openThread() {
  const session = required();
  const thread = await pickThread(session.workspaceFolder, session.configuration);
  if (thread !== undefined) await tell(`thread ${thread}`, session);
}

/** @param {{variable: {evaluateName: string}}} clicked */
function blame({ variable }) {
  return tellAndShow(`blame ${variable.evaluateName}`);
}

/**
 * For a command that answers in the console.
 * @param {string} line
 */
async function tellAndShow(line) {
  vscode.debug.activeDebugConsole.appendLine(`> ${line}`);
  await tell(line);
  await vscode.commands.executeCommand("workbench.panel.repl.view.focus");
}

function register() {
  const { executeCommand } = vscode.commands;
  return [
    ...["run", "request", "load"].map((name) => command(name, () => tell(name))),
    // VS Code has these two, but neither in its palette nor on a key.
    ...["stepBack", "reverseContinue"].map((name) =>
      command(name, () => executeCommand(`workbench.action.debug.${name}`)),
    ),
    command("verify", () => tellAndShow("verify")),
    command("answer", answer),
    command("thread", openThread),
    command("blame", blame),
    onEvent("consent", askConsent),
    onEvent("position", offerAnswers),
    onMove(() => executeCommand("setContext", "inspector.asks", position()?.asks)),
  ];
}

module.exports = { register };
