// Starting a session, with or without a launch.json.

const path = require("node:path");
const vscode = require("vscode");
const { askToLoadCode, pickDatabase, pickThread } = require("./pickers");
const { findProgram, sayHowToInstall } = require("./program");
const { TYPE, active, command, complain } = require("./session");

const BLANK = { type: TYPE, request: "launch", name: "Recorded run" };

/** @type {Set<string>} The ids of the sessions in which something runs. */
const running = new Set();

/** @param {vscode.Uri} [file] */
async function debug(file) {
  if (!vscode.workspace.isTrusted) {
    const why = "Debugging can run this workspace's code, so it needs your trust.";
    if (await vscode.window.showWarningMessage(why, "Manage Workspace Trust")) {
      await vscode.commands.executeCommand("workbench.trust.manage");
    }
    return;
  }
  const folder =
    (file && vscode.workspace.getWorkspaceFolder(file)) ?? vscode.workspace.workspaceFolders?.[0];
  const earlier = active();
  if (!(await vscode.debug.startDebugging(folder, { ...BLANK, database: file?.fsPath }))) return;
  // VS Code keeps a stopped session in front of a new one. One that runs is left to finish.
  if (earlier && !running.has(earlier.id)) await vscode.debug.stopDebugging(earlier);
  await vscode.commands.executeCommand("workbench.debug.action.focusVariablesView");
}

/**
 * Asks for what the configuration leaves out. Undefined, and no session starts.
 * @param {vscode.WorkspaceFolder | undefined} folder
 * @param {vscode.DebugConfiguration} given
 */
async function complete(folder, given) {
  if (!findProgram(folder)) return void sayHowToInstall();
  /** @type {vscode.DebugConfiguration} */
  const launch = { internalConsoleOptions: "neverOpen", ...given, dialogs: true };
  launch.cwd = path.resolve(folder?.uri.fsPath ?? "", launch.cwd ?? "");
  launch.database ||= await pickDatabase(folder);
  if (!launch.database) return undefined;
  launch.thread ??= await pickThread(folder, launch);
  if (launch.thread === undefined) return undefined;
  launch.loadCode ??= Boolean(launch.graph || launch.allowRun) || (await askToLoadCode(folder));
  return launch.loadCode === undefined ? undefined : launch;
}

function register() {
  return [
    command("debug", debug),
    vscode.debug.registerDebugConfigurationProvider(TYPE, {
      resolveDebugConfiguration: (_, given) => ({ ...BLANK, ...given }),
      resolveDebugConfigurationWithSubstitutedVariables: (folder, given) =>
        complete(folder, given).catch(complain),
    }),
    vscode.debug.registerDebugAdapterTrackerFactory(TYPE, {
      createDebugAdapterTracker: ({ id }) => ({
        onDidSendMessage({ event }) {
          if (event === "continued") running.add(id);
          if (event === "stopped" || event === "terminated") running.delete(id);
        },
      }),
    }),
    vscode.debug.registerDebugAdapterDescriptorFactory(TYPE, {
      createDebugAdapterDescriptor({ workspaceFolder, configuration: { env } }) {
        const program = findProgram(workspaceFolder);
        return program ? new vscode.DebugAdapterExecutable(program, ["dap"], { env }) : undefined;
      },
    }),
  ];
}

module.exports = { register };
