// VS Code leaves out its red box when a stop also opens the file, until the frame is chosen again.

const vscode = require("vscode");
const { TYPE, active, position } = require("./session");

const RETRY_MS = 300;
const MOST_TRIES = 10;

function register() {
  /** @type {NodeJS.Timeout | undefined} */
  let timer;

  /** @param {number} tries */
  function chooseTopFrame(tries) {
    clearTimeout(timer);
    timer = setTimeout(() => {
      if (!active() || !tries) return;
      if (position()?.failed) vscode.commands.executeCommand("workbench.action.debug.callStackTop");
      chooseTopFrame(tries - 1);
    }, RETRY_MS);
  }

  return [
    new vscode.Disposable(() => clearTimeout(timer)),
    vscode.debug.registerDebugAdapterTrackerFactory(TYPE, {
      createDebugAdapterTracker: () => ({
        onDidSendMessage({ event, body, command }) {
          if (event === "stopped") chooseTopFrame(body.reason === "exception" ? MOST_TRIES : 0);
          // VS Code asks for this only when it draws the box.
          if (command === "exceptionInfo") clearTimeout(timer);
        },
      }),
    }),
  ];
}

module.exports = { register };
