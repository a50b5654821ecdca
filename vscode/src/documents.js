// Read-only documents: the state at two steps in the diff editor, and long texts to read whole.

const vscode = require("vscode");
const { command, onEvent, position, required } = require("./session");

const SCHEME = "langgraph-state";
const TEXT_SCHEME = "langgraph-text";

/** @typedef {import("./session").Step} Step */

/** @param {Step | null} step With null, the empty state before the first. */
function uriOf(step) {
  const query = step ? JSON.stringify({ thread: step.thread, checkpoint: step.checkpoint }) : "";
  return vscode.Uri.from({ scheme: SCHEME, authority: required().id, path: "/state.json", query });
}

/** @param {vscode.Uri} uri */
async function provideTextDocumentContent({ query }) {
  if (!query) return "{}\n";
  return (await required().customRequest("inspector/state", JSON.parse(query))).text;
}

/**
 * @param {Step | null} before
 * @param {Step} after
 */
function show(before, after) {
  const title = `${before?.name ?? "nothing"} ↔ ${after.name}`;
  const sides = [uriOf(before), uriOf(after)];
  // As a preview, it would take the tab of the source.
  return vscode.commands.executeCommand("vscode.diff", ...sides, title, { preview: false });
}

/** @type {Map<string, string>} */
const texts = new Map();
let shown = 0;

/** @param {{title: string, text: string}} document */
async function showText({ title, text }) {
  const query = String(++shown);
  texts.set(query, text);
  const path = `/${title.replaceAll("/", " ")}.langgraph-text`;
  const uri = vscode.Uri.from({ scheme: TEXT_SCHEME, path, query });
  await vscode.window.showTextDocument(uri, { viewColumn: vscode.ViewColumn.Beside });
}

function register() {
  return [
    onEvent("document", showText),
    vscode.workspace.registerTextDocumentContentProvider(TEXT_SCHEME, {
      provideTextDocumentContent: ({ query }) => texts.get(query),
    }),
    vscode.workspace.onDidCloseTextDocument(({ uri }) => {
      if (uri.scheme === TEXT_SCHEME) texts.delete(uri.query);
    }),
    vscode.workspace.registerTextDocumentContentProvider(SCHEME, { provideTextDocumentContent }),
    command("diff", (/** @type {import("./steps").Row | undefined} */ row) => {
      const here = position();
      return row?.checkpoint ? show(row.previous, row) : here && show(here.previous, here.step);
    }),
    command("compare", (/** @type {Step} */ row) => {
      const here = position()?.step;
      // Ids sort by time, and the earlier step belongs on the left.
      return here && (row.checkpoint < here.checkpoint ? show(row, here) : show(here, row));
    }),
  ];
}

module.exports = { register };
