// Starts the worker with the parent's pipes as descriptors 3 and 4. Node has no dup2, and on
// standard input and output the user's code, or a program that it runs, could spoil them.

import { spawn } from "node:child_process";
import { fileURLToPath } from "node:url";

const [major, minor] = process.versions.node.split(".").map(Number);
if (major < 20 || (major === 20 && minor < 6)) {
  console.error(
    `${process.execPath} is Node ${process.versions.node}. Install Node 20.6 or newer.`,
  );
  process.exit(1);
}

const main = fileURLToPath(new URL("main.mjs", import.meta.url));
const worker = spawn(process.execPath, [main], { stdio: ["ignore", 2, 2, 0, 1] });
worker.on("exit", (status, signal) => {
  if (signal) process.kill(process.pid, signal);
  else process.exit(status ?? 1);
});
