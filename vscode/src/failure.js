// VS Code leaves out its red box when a stop also opens the file, until the frame is chosen again.

const vscode = require("vscode");
const { active, onMove, position } = require("./session");

function register() {
  /** @type {import("./session").Position | undefined} */
  let shownAt;

  async function show() {
    const [session, at, chosen] = [active(), position(), vscode.debug.activeStackItem];
    if (!session || !at?.failed || at === shownAt || !chosen || !("frameId" in chosen)) return;
    const asked = { threadId: chosen.threadId, levels: 1 };
    const [top] = (await session.customRequest("stackTrace", asked)).stackFrames;
    const source = vscode.debug.asDebugSourceUri(top.source, session);
    const editors = vscode.window.visibleTextEditors;
    const isOpen = editors.some(({ document }) => document.uri.path === source.path);
    if (!isOpen || top.id !== chosen.frameId || at !== position() || at === shownAt) return;
    shownAt = at;
    await vscode.commands.executeCommand("workbench.action.debug.callStackTop");
  }

  // The session may end in the meantime.
  const update = () => show().catch(() => {});
  return [
    vscode.window.onDidChangeVisibleTextEditors(update),
    vscode.debug.onDidChangeActiveStackItem(update),
    onMove(update),
  ];
}

module.exports = { register };
