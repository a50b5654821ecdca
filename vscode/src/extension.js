const PARTS = [
  require("./session"),
  require("./launch"),
  require("./actions"),
  require("./steps"),
  require("./diff"),
  require("./graph"),
  require("./hover"),
  require("./failure"),
];

/** @param {import("vscode").ExtensionContext} context */
function activate(context) {
  context.subscriptions.push(...PARTS.flatMap((part) => part.register(context)));
}

module.exports = { activate };
