// The timeline, as a view beside Variables.

const vscode = require("vscode");
const { TYPE, active, command, onMove, tell } = require("./session");

const TOO_LONG = /^(.{80}).{2,}$/u;

/**
 * @typedef {import("./session").Step & {
 *   previous: import("./session").Step | null, text: string, ahead: string, depth: number,
 *   status: string, current: boolean, skipped: number }} Row
 * @typedef {Row | {skipped: number, checkpoint: string}} Item A step, or a gap before one.
 */

/** @param {Row} row */
function iconOf({ current, status }) {
  const [name, colour] = current
    ? ["debug-stackframe", "debugIcon.breakpointCurrentStackframeForeground"]
    : status === "error"
      ? ["error", "errorForeground"]
      : [status ? "debug-pause" : "circle-small", "icon.foreground"];
  return new vscode.ThemeIcon(name, new vscode.ThemeColor(colour));
}

/** @param {Item} item */
function treeItem(item) {
  const go = { command: "inspector.goto", title: "Go to This Step", arguments: [item] };
  if (!("text" in item)) {
    const steps = `${item.skipped.toLocaleString()} more step${item.skipped > 1 ? "s" : ""}`;
    return { label: steps, iconPath: new vscode.ThemeIcon("ellipsis"), command: go };
  }
  return {
    id: item.checkpoint,
    label: "\u2003\u2003".repeat(item.depth) + item.text.replace(TOO_LONG, "$1…"),
    description: item.ahead,
    tooltip: `${item.text}\n${item.ahead}`,
    iconPath: iconOf(item),
    contextValue: "step",
    command: go,
  };
}

function register() {
  /** @type {Item[]} */
  let items = [];
  let turn = 0;
  /** @type {vscode.EventEmitter<void>} */
  const changed = new vscode.EventEmitter();
  const view = vscode.window.createTreeView("inspector.steps", {
    treeDataProvider: {
      onDidChangeTreeData: changed.event,
      getChildren: (/** @type {Item | undefined} */ parent) => (parent ? [] : items),
      getParent: () => undefined,
      getTreeItem: treeItem,
    },
  });

  async function refresh() {
    const mine = ++turn;
    /** @type {{rows: Row[]} | undefined} */
    const reply = view.visible ? await active()?.customRequest("inspector/timeline") : undefined;
    if (mine !== turn) return;
    const rows = reply?.rows ?? [];
    items = rows.flatMap((row, at) => {
      // A click on a gap goes to its nearer edge, which brings the next rows in.
      const edge = at === 1 ? row : rows[at - 1];
      return row.skipped ? [{ skipped: row.skipped, checkpoint: edge.checkpoint }, row] : [row];
    });
    view.description = rows[0]?.thread;
    changed.fire();
    const current = rows.find((row) => row.current);
    if (current) await view.reveal(current);
  }

  // A session that is still starting, or has just ended, has no timeline.
  const update = () => refresh().catch(() => {});
  return [
    view,
    changed,
    onMove(update),
    vscode.debug.onDidStartDebugSession(async ({ type }) => {
      if (type !== TYPE) return;
      await vscode.commands.executeCommand("inspector.steps.focus", { preserveFocus: true });
    }),
    view.onDidChangeVisibility(update),
    command("goto", (/** @type {Item} */ item) => tell(`goto ${item.checkpoint}`)),
  ];
}

module.exports = { register };
