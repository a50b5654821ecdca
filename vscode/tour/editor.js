// A real VS Code in a real browser: code-server with the packaged extension, in a new profile.

const { execFileSync, spawn } = require("node:child_process");
const fs = require("node:fs");
const path = require("node:path");
const { chromium } = require("playwright-core");

const PATIENCE_MS = 120_000;
const SETTINGS = {
  "telemetry.telemetryLevel": "off",
  "update.mode": "none",
  "extensions.autoCheckUpdates": false,
  "remote.autoForwardPorts": false,
  "chat.disableAIFeatures": true,
  "workbench.startupEditor": "none",
  "workbench.colorTheme": "Default Dark Modern",
  "workbench.secondarySideBar.defaultVisibility": "hidden",
  "security.workspace.trust.startupPrompt": "never",
  "window.commandCenter": false,
  "window.title": "Visual Studio Code",
  "git.enabled": false,
  "breadcrumbs.enabled": false,
  "editor.minimap.enabled": false,
  "editor.stickyScroll.enabled": false,
};

/**
 * @param {string} home An empty folder, for the profile.
 * @param {string} vsix
 * @param {string} folder The workspace.
 */
async function openEditor(home, vsix, folder) {
  const profile = ["--user-data-dir", `${home}/user`, "--extensions-dir", `${home}/extensions`];
  const places = { XDG_CONFIG_HOME: home, XDG_DATA_HOME: home, XDG_STATE_HOME: home };
  // Without VSCODE_CLI, extensions get a login shell's PATH and not ours.
  const env = { ...process.env, ...places, EXTENSIONS_GALLERY: "{}", VSCODE_CLI: "1" };
  fs.mkdirSync(`${home}/user/User`, { recursive: true });
  fs.writeFileSync(`${home}/user/User/settings.json`, JSON.stringify(SETTINGS));
  execFileSync("code-server", [...profile, "--install-extension", path.resolve(vsix)], { env });

  const serving = ["--bind-addr", "127.0.0.1:0", "--auth", "none", "--disable-proxy"];
  const quiet = ["--disable-telemetry", "--disable-update-check"];
  const server = spawn("code-server", [...profile, ...serving, ...quiet], {
    env,
    detached: true,
    stdio: ["ignore", "pipe", "inherit"],
  });
  process.on("exit", () => server.pid && server.exitCode === null && process.kill(-server.pid));
  for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(1));
  /** @type {string} */
  const url = await new Promise((resolve, reject) => {
    server.on("exit", () => reject(new Error("code-server ended")));
    server.stdout.on("data", (text) => {
      const found = String(text).match(/http:\/\/127\.0\.0\.1:\d+/);
      if (found) resolve(found[0]);
    });
  });

  const browser = await chromium.launch({ executablePath: process.env.CHROMIUM });
  const permissions = ["clipboard-read", "clipboard-write"];
  const viewport = { width: 1280, height: 860 };
  const page = await browser.newPage({ viewport, locale: "en-US", permissions });
  page.setDefaultTimeout(PATIENCE_MS);
  await page.goto(`${url}/?folder=${encodeURIComponent(folder)}`);
  return { browser, page };
}

module.exports = { openEditor };
