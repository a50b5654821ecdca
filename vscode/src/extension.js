const PARTS = [
  require("./session"),
  require("./launch"),
  require("./actions"),
  require("./variables"),
  require("./status"),
  require("./steps"),
  require("./documents"),
  require("./graph"),
  require("./hover"),
  require("./failure"),
];

/** @param {import("vscode").ExtensionContext} context */
function activate(context) {
  context.subscriptions.push(...PARTS.flatMap((part) => part.register(context)));
}

module.exports = { activate };
