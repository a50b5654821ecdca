// Starting a session, with or without a launch.json.

const path = require("node:path");
const vscode = require("vscode");
const { askToLoadCode, pickDatabase, pickThread } = require("./pickers");
const { findProgram, sayHowToInstall } = require("./program");
const { TYPE, command, complain } = require("./session");

const BLANK = { type: TYPE, request: "launch", name: "Recorded run" };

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
  await vscode.debug.startDebugging(folder, { ...BLANK, database: file?.fsPath });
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
    vscode.debug.registerDebugAdapterDescriptorFactory(TYPE, {
      createDebugAdapterDescriptor({ workspaceFolder, configuration: { env } }) {
        const program = findProgram(workspaceFolder);
        return program ? new vscode.DebugAdapterExecutable(program, ["dap"], { env }) : undefined;
      },
    }),
  ];
}

module.exports = { register };
