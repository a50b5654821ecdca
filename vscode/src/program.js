// Finding the inspector, and asking it for threads.

const { execFile } = require("node:child_process");
const fs = require("node:fs");
const os = require("node:os");
const path = require("node:path");
const vscode = require("vscode");

const [BIN, NAME] =
  process.platform === "win32" ? ["Scripts", "inspector.exe"] : ["bin", "inspector"];

/**
 * @typedef {object} Thread A row of `inspector threads --json`.
 * @property {string} thread
 * @property {string} status
 * @property {string | null} title
 * @property {string | null} updated
 * @property {string | null} node
 * @property {string | null} error
 * @property {string | null} problem
 * @property {{thread: string} | null} forked_from
 */

/** @param {vscode.WorkspaceFolder | undefined} folder */
function findProgram(folder) {
  const [root, home] = [folder?.uri.fsPath, os.homedir()];
  /** @type {string | undefined} */
  const named = vscode.workspace.getConfiguration("inspector", folder).get("command");
  const searched = [
    ...(root ? [".venv", "venv"].map((name) => path.join(root, name, BIN)) : []),
    ...(process.env.PATH ?? "").split(path.delimiter).filter(path.isAbsolute),
    path.join(home, ".local", "bin"),
  ];
  const candidates = named
    ? [path.resolve(root ?? home, named.replace(/^~(?=[\\/])/, home))]
    : searched.map((directory) => path.join(directory, NAME));
  return candidates.find((file) => fs.existsSync(file));
}

async function sayHowToInstall() {
  const choice = await vscode.window.showErrorMessage(
    'The inspector was not found. Run "pipx install ." in its repository, ' +
      "or give its path in the setting inspector.command.",
    "Open the Setting",
  );
  if (choice) {
    await vscode.commands.executeCommand("workbench.action.openSettings", "inspector.command");
  }
}

/**
 * The newest threads that match.
 * @param {vscode.WorkspaceFolder | undefined} folder
 * @param {vscode.DebugConfiguration} launch
 * @param {{match: string, limit: number, signal: AbortSignal}} query
 * @returns {Promise<Thread[]>}
 */
function listThreads(folder, launch, { match, limit, signal }) {
  const words = [
    "threads",
    "--json",
    `--limit=${limit}`,
    `--match=${match}`,
    "--",
    launch.database,
  ];
  const options = {
    cwd: launch.cwd,
    env: { ...process.env, ...launch.env },
    signal,
    maxBuffer: 256 << 20,
  };
  return new Promise((resolve, reject) => {
    execFile(findProgram(folder) ?? NAME, words, options, (error, output, complaint) =>
      error ? reject(new Error(complaint.trim() || error.message)) : resolve(output),
    );
  }).then(JSON.parse);
}

module.exports = { findProgram, listThreads, sayHowToInstall };
