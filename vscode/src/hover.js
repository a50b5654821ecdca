// Hovers over `state["order"]["total"]`, of which VS Code by itself would take one word.

const vscode = require("vscode");
const { active } = require("./session");

const ACCESS = /[\p{L}_][\p{L}\d_]*|\[(?:"[^"]*"|'[^']*'|-?\d+)\]/gu;
const CHAIN = new RegExp(`(?:${ACCESS.source})(?:\\.?(?:${ACCESS.source}))*`, "gu");

/**
 * The chain under the pointer, up to the link that it is on.
 * @param {vscode.TextDocument} document
 * @param {vscode.Position} at
 */
function provideEvaluatableExpression(document, { line, character }) {
  for (const chain of document.lineAt(line).text.matchAll(CHAIN)) {
    if (chain.index > character) break;
    for (const link of chain[0].matchAll(ACCESS)) {
      const end = chain.index + link.index + link[0].length;
      if (character < end) {
        return new vscode.EvaluatableExpression(new vscode.Range(line, chain.index, line, end));
      }
    }
  }
  return undefined;
}

function register() {
  /** @type {vscode.Disposable | undefined} */
  let provider;
  // Left registered, it would take over the hovers of every other debugger.
  const follow = vscode.debug.onDidChangeActiveDebugSession(() => {
    provider?.dispose();
    provider =
      active() &&
      vscode.languages.registerEvaluatableExpressionProvider(
        ["python", "javascript", "typescript"],
        {
          provideEvaluatableExpression,
        },
      );
  });
  return [follow, new vscode.Disposable(() => provider?.dispose())];
}

module.exports = { register };
