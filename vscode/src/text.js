// Recorded text may come from strangers, and VS Code reads markup in some of its own widgets.

/**
 * For a quick pick, where `$(name)` would be an icon.
 * @param {string} text
 */
function label(text) {
  return text.replace(/[\s\p{Cc}]+/gu, " ").replaceAll("$(", "$\u200b(");
}

/**
 * For a notification, where `[text](command:…)` would be a link that runs the command.
 * @param {string} text
 */
function unlinked(text) {
  return text.replaceAll("](", "] (");
}

module.exports = { label, unlinked };
