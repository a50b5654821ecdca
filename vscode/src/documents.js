// The state at two steps, in VS Code's own diff editor.

const vscode = require("vscode");
const { command, position, required } = require("./session");

const SCHEME = "langgraph-state";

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

function register() {
  return [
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
