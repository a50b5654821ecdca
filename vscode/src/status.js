// The open thread in the status bar, which stays in sight whichever views are open.

const vscode = require("vscode");
const { onMove, position } = require("./session");
const { label } = require("./text");

function register() {
  const item = vscode.window.createStatusBarItem("thread", vscode.StatusBarAlignment.Left, 100);
  item.name = "LangGraph thread";
  item.tooltip = "Open another thread";
  item.command = "inspector.thread";

  function update() {
    const at = position();
    if (!at) return item.hide();
    item.text = `$(${at.isFork ? "repo-forked" : "history"}) ${label(`${at.title} · ${at.step.name}`)}`;
    item.show();
  }

  return [item, onMove(update)];
}

module.exports = { register };
