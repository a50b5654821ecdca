// What is asked before a session starts: which database, which thread, and whether to import.

const path = require("node:path");
const vscode = require("vscode");
const { listThreads } = require("./program");
const { label } = require("./text");

const MOST_THREADS = 200;
const TYPING_MS = 250;
/** @type {Record<string, string>} */
const ICONS = { done: "pass", error: "error", interrupted: "debug-pause" };

/** @param {vscode.WorkspaceFolder | undefined} folder */
async function pickDatabase(folder) {
  const wanted = "**/{*.db,*.db3,*.sqlite,*.sqlite3,.langgraph_api/*}";
  const skipped = "**/{node_modules,site-packages,.git,.*_cache}/**";
  const pattern = folder ? new vscode.RelativePattern(folder, wanted) : wanted;
  const files = (await vscode.workspace.findFiles(pattern, skipped, 200)).map(({ fsPath }) =>
    path.basename(path.dirname(fsPath)) === ".langgraph_api" ? path.dirname(fsPath) : fsPath,
  );
  const items = [...new Set(files)]
    .sort()
    .map((file) => ({ label: label(vscode.workspace.asRelativePath(file)), file }));
  const other = { label: "Another file, or a server…", file: "" };
  const choice = items.length
    ? await vscode.window.showQuickPick([...items, other], { title: "Which database?" })
    : other;
  if (choice !== other) return choice?.file;
  return vscode.window.showInputBox({
    title: "Which database?",
    placeHolder: "state.db, or postgresql://user@host/database",
    ignoreFocusOut: true,
  });
}

/** @param {import("./program").Thread} row */
function threadItem(row) {
  const trouble = row.problem ?? [row.node, row.error].filter(Boolean).join(": ");
  const notes = [
    row.status,
    row.updated && new Date(row.updated).toLocaleString(vscode.env.language),
    row.forked_from && `fork of ${row.forked_from.thread}`,
    trouble.slice(0, 300),
  ];
  return {
    thread: row.thread,
    iconPath: new vscode.ThemeIcon(ICONS[row.status] ?? "circle-outline"),
    label: label(row.title || row.thread),
    description: row.title ? label(row.thread) : "",
    detail: label(notes.filter(Boolean).join(" · ")),
    alwaysShow: true,
  };
}

/**
 * What is typed is looked for in the whole database, and not only in the rows that are shown.
 * @param {vscode.WorkspaceFolder | undefined} folder
 * @param {vscode.DebugConfiguration} launch
 * @returns {Promise<string | undefined>}
 */
function pickThread(folder, launch) {
  /** @type {vscode.QuickPick<ReturnType<typeof threadItem>>} */
  const picker = vscode.window.createQuickPick();
  picker.placeholder = "Search ids, titles, errors and metadata";
  picker.title = "Which thread?";
  picker.ignoreFocusOut = true;
  let search = new AbortController();

  return new Promise((resolve, reject) => {
    /** @param {number} delay */
    function fill(delay) {
      search.abort();
      search = new AbortController();
      const query = { match: picker.value, limit: MOST_THREADS, signal: search.signal };
      // Enter must not take a row of the search before.
      [picker.busy, picker.items] = [true, []];
      setTimeout(async () => {
        try {
          if (query.signal.aborted) return;
          const rows = await listThreads(folder, launch, query);
          if (query.signal.aborted) return;
          if (!rows.length && !query.match) throw new Error("That database has no threads yet.");
          const which = rows.length === MOST_THREADS ? ` These are the newest ${rows.length}.` : "";
          picker.title = rows.length ? `Which thread?${which}` : "No thread matches";
          [picker.busy, picker.items] = [false, rows.map(threadItem)];
        } catch (error) {
          if (query.signal.aborted) return;
          reject(error);
          picker.hide();
        }
      }, delay);
    }

    picker.onDidChangeValue(() => fill(TYPING_MS));
    picker.onDidAccept(() => {
      if (!picker.selectedItems.length) return;
      resolve(picker.selectedItems[0].thread);
      picker.hide();
    });
    picker.onDidHide(() => {
      search.abort();
      picker.dispose();
      resolve(undefined);
    });
    picker.show();
    fill(0);
  });
}

/** @param {vscode.WorkspaceFolder | undefined} folder */
async function askToLoadCode(folder) {
  const settings = vscode.workspace.getConfiguration("inspector", folder);
  if (settings.get("loadCode") !== "ask") return settings.get("loadCode") === "always";
  const load = {
    label: "Load the graph's code",
    detail: "Steps stop on your own lines. Your modules are imported, and no node runs.",
  };
  const always = { label: "Always load it in this workspace" };
  const read = { label: "Only read the recording", detail: "Nothing is imported." };
  const choice = await vscode.window.showQuickPick([load, ...(folder ? [always] : []), read], {
    title: "Import your graph?",
    ignoreFocusOut: true,
  });
  if (choice === always) {
    await settings.update("loadCode", "always", vscode.ConfigurationTarget.Workspace);
  }
  return choice && choice !== read;
}

module.exports = { askToLoadCode, pickDatabase, pickThread };
