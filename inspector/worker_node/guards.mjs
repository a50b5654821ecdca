// The guards that show the seal each act of `net`, `fs` and `child_process`. `fetch` is in
// models.mjs.

import childProcess from "node:child_process";
import dgram from "node:dgram";
import fs from "node:fs";
import http from "node:http";
import http2 from "node:http2";
import { syncBuiltinESMExports } from "node:module";
import net from "node:net";
import { devNull } from "node:os";
import { basename, resolve } from "node:path";
import threads from "node:worker_threads";
import { here } from "./context.mjs";
import { whenLoaded } from "./hooks.mjs";
import { pathOf } from "./places.mjs";
import { cameOut, realPath, seal, stopIn } from "./seal.mjs";

/**
 * The functions of `fs` that change files, with the positions of the arguments that they change.
 */
const FILE_CHANGES = {
  "appendFile chmod chown lchown lutimes rm rmdir truncate unlink utimes writeFile": [0],
  "fchmod fchown ftruncate write writev": [0],
  "copyFile cp link symlink": [1],
  rename: [0, 1],
};
const HANDLE_CHANGES = [
  "appendFile",
  "createWriteStream",
  "truncate",
  "write",
  "writeFile",
  "writev",
];
const WRITING_FLAGS = fs.constants.O_WRONLY | fs.constants.O_RDWR | fs.constants.O_CREAT;
const NO_FILES = [devNull, "/dev/stdout", "/dev/stderr"];
const WRITING_SQL = /\b(insert|update|delete|replace|alter|drop)\b/i;

/** @type {WeakMap<object, () => void>} What it is to write to each socket. */
const socketActs = new WeakMap();
/** @type {Map<number, string>} The files that are open for writing, by descriptor. */
const openFiles = new Map();

export function installGuards() {
  guardNetwork();
  guardFiles();
  guardProcesses();
  guardSqlite();
  syncBuiltinESMExports();
  // One that the code has made itself heeds no variable, and sends from a queue.
  whenLoaded("LangChainTracer", ({ prototype }) => {
    for (const name of ["onRunCreate", "onRunUpdate"])
      wrap(prototype, name, async (trace, given) => seal.permit.acts && trace(...given));
  });
  // An agent makes a message of what a tool throws, so the task never shows it.
  whenLoaded("StructuredTool", ({ prototype }) =>
    wrap(prototype, "call", (call, given) =>
      call(...given).catch((/** @type {unknown} */ error) => {
        cameOut(here().task, error);
        throw error;
      }),
    ),
  );
}

/**
 * Replaces a method by one that is given the original, bound to its object.
 * @param {any} owner
 * @param {string} name
 * @param {(original: (...given: any[]) => any, given: any[], self: any) => any} replacement
 */
function wrap(owner, name, replacement) {
  const original = owner[name];
  if (typeof original !== "function") return;
  // A proxy keeps the function's own properties, such as what `util.promisify` looks for.
  const value = new Proxy(original, {
    apply: (_, self, given) => replacement(original.bind(self), given, self),
  });
  Object.defineProperty(owner, name, { value, writable: true, configurable: true });
}

/**
 * @param {any} owner
 * @param {string} name
 * @param {(given: any[], self: any) => void} check
 */
function guard(owner, name, check) {
  wrap(owner, name, (original, given, self) => {
    check(given, self);
    return original(...given);
  });
}

/**
 * @param {string | undefined} host
 * @param {unknown} port
 */
export function connecting(host, port) {
  const name = (host || "localhost").replace(/^\[|\]$/g, "");
  seal.act("network", name, `${name}:${port}`);
}

/**
 * Returns whether a socket may be used. A stop fails it as the network would, but only in a pool:
 * any other client might stay broken for later tasks.
 * @param {any} socket
 * @param {(() => unknown) | undefined} act
 */
function mayUse(socket, act) {
  try {
    act?.();
    return true;
  } catch (error) {
    const stop = stopIn(error);
    if (!stop) throw error;
    if (!stop.isInPool) seal.endProcess(stop);
    socket.destroy(stop);
    return false;
  }
}

function guardNetwork() {
  wrap(net.Socket.prototype, "connect", (connect, given, socket) => {
    const [first, second] = Array.isArray(given[0]) ? given[0] : given;
    const isPath = typeof first === "string" && Number.isNaN(Number(first));
    const byPlace = isPath ? { path: first } : { port: first, host: second };
    const { path, port, host } = typeof first === "object" ? first : byPlace;
    const act = path
      ? () => seal.act("network", resolve(path))
      : () => connecting(typeof host === "string" ? host : undefined, port);
    // `fetch` shares its connections among requests, each of which is judged by itself.
    socketActs.set(socket, here().fetching ? () => {} : act);
    return mayUse(socket, socketActs.get(socket)) ? connect(...given) : socket;
  });
  for (const name of ["write", "end"]) {
    wrap(net.Socket.prototype, name, (original, given, socket) => {
      const unseen = () =>
        socket.remoteAddress &&
        connecting(socket.servername || socket.remoteAddress, socket.remotePort);
      const act = socketActs.get(socket) ?? socketActs.get(socket._parent) ?? unseen;
      // Nothing that is written to a destroyed socket is sent.
      if (given[0]?.length && !socket.destroyed) mayUse(socket, act);
      return original(...given);
    });
  }
  // Here the user's line is still on the stack, which it is not when a kept connection is written
  // to.
  guard(http.Agent.prototype, "addRequest", ([, { host, port, socketPath }]) => {
    if (socketPath) seal.act("network", resolve(socketPath));
    else connecting(host, port);
  });
  // A session, such as gRPC's, writes to its socket from native code.
  wrap(http2, "connect", (connect, given) => {
    const [session, { hostname, port }] = [connect(...given), new URL(given[0])];
    guard(session, "request", () => connecting(hostname, port || 443));
    return session;
  });
  guard(dgram.Socket.prototype, "send", (given) => {
    const host = given.slice(1).find((each) => typeof each === "string");
    connecting(host, given.findLast(Number.isInteger));
  });
}

/** @param {any} file A path, a URL, a descriptor or a handle. */
function changing(file) {
  const descriptor = typeof file === "number" ? file : file?.fd;
  const path = descriptor === undefined ? resolve(pathOf(String(file))) : openFiles.get(descriptor);
  if (path && !NO_FILES.includes(path)) seal.act("file", path);
}

/**
 * Wraps the three forms of a function of `fs`. `after` is given what each form comes to.
 * @param {string} name
 * @param {(given: any[]) => void} check
 * @param {(result: any, given: any[]) => void} [after]
 */
function guardEachForm(name, check, after) {
  for (const [owner, key] of [
    [fs, name],
    [fs, `${name}Sync`],
    [fs.promises, name],
  ]) {
    wrap(owner, String(key), (original, given) => {
      check(given);
      if (!after) return original(...given);
      const noted = (/** @type {any} */ result) => {
        after(result, given);
        return result;
      };
      if (owner === fs.promises) return original(...given).then(noted);
      if (key !== name) return noted(original(...given));
      const done = given.at(-1);
      return original(
        ...given.slice(0, -1),
        (/** @type {any} */ error, /** @type {any} */ result) =>
          error ? done(error) : done(null, noted(result)),
      );
    });
  }
}

function guardFiles() {
  for (const [names, positions] of Object.entries(FILE_CHANGES)) {
    for (const name of names.split(" ")) {
      guardEachForm(name, (given) => {
        for (const position of positions) changing(given[position]);
      });
    }
  }
  const writes = (/** @type {unknown} */ flags) =>
    typeof flags === "number"
      ? flags & WRITING_FLAGS
      : typeof flags === "string" && /[wa+]/.test(flags);
  guardEachForm(
    "open",
    ([file, flags]) => writes(flags) && changing(file),
    (opened, [file, flags]) => {
      openFiles.delete(opened.fd ?? opened);
      if (!writes(flags)) return;
      openFiles.set(opened.fd ?? opened, resolve(pathOf(String(file))));
      for (const name of opened.fd ? HANDLE_CHANGES : []) guard(opened, name, () => changing(file));
    },
  );
  guardEachForm("mkdir", ([folder]) => fs.existsSync(folder) || changing(folder));
  guardEachForm(
    "mkdtemp",
    () => {},
    (folder) => seal.temporary.add(realPath(resolve(String(folder)))),
  );
  guard(fs, "createWriteStream", ([file, options]) => changing(options?.fd ?? file));
  guard(fs.WriteStream.prototype, "write", (_, stream) => changing(stream.path ?? stream.fd));
}

/**
 * A shell's command counts as its first word, unless it may run more.
 * @param {string} command
 */
function programOf(command, inShell = false) {
  if (!inShell) return command;
  return /[;&|`$<>()\n]/.test(command) ? "sh" : command.trim().split(/\s+/)[0];
}

/** @param {string} program */
function running(program) {
  seal.act("process", basename(program), ...(/[/\\]/.test(program) ? [resolve(program)] : []));
}

function guardProcesses() {
  wrap(childProcess.ChildProcess.prototype, "spawn", (spawn, [options], child) => {
    const program = options.shell ? programOf(options.args.at(-1), true) : options.file;
    running(program);
    const result = spawn(options);
    if (child.stdin && !/esbuild/.test(program))
      socketActs.set(child.stdin, () => running(program));
    return result;
  });
  guard(childProcess, "execSync", ([command]) => running(programOf(command, true)));
  for (const name of ["spawnSync", "execFileSync"]) {
    guard(childProcess, name, (given) => {
      const inShell = given.some((each) => each?.shell);
      running(inShell ? programOf([given[0], given[1]].flat().join(" "), true) : given[0]);
    });
  }
  guard(process, "exit", () => {
    const { task } = here();
    if (task?.stop) seal.endProcess(task.stop);
  });
  // A thread has none of these guards.
  threads.Worker = new Proxy(threads.Worker, {
    construct(Worker, given, subclass) {
      running(given[1]?.eval ? "node" : pathOf(String(given[0])));
      return Reflect.construct(Worker, given, subclass);
    },
  });
}

/** better-sqlite3 and `node:sqlite` write their files from native code. */
function guardSqlite() {
  const changingDatabase = (/** @type {unknown} */ file) => {
    if (file && file !== ":memory:") seal.act("database", resolve(String(file)));
  };
  /**
   * @param {any} Database
   * @param {any} Statement
   * @param {(db: any) => unknown} fileOf
   */
  const guardDriver = (Database, Statement, fileOf) => {
    /** @type {WeakMap<object, unknown>} */
    const writers = new WeakMap();
    guard(
      Database.prototype,
      "exec",
      ([sql], db) => WRITING_SQL.test(sql) && changingDatabase(fileOf(db)),
    );
    wrap(Database.prototype, "prepare", (prepare, given, db) => {
      const statement = prepare(...given);
      if (!statement.readonly && WRITING_SQL.test(given[0])) writers.set(statement, fileOf(db));
      return statement;
    });
    for (const name of ["run", "get", "all", "iterate"]) {
      guard(Statement.prototype, name, (_, statement) => changingDatabase(writers.get(statement)));
    }
  };
  wrap(process, "dlopen", (dlopen, given) => {
    dlopen(...given);
    const { Database, Statement } = given[0].exports;
    if (/better.sqlite3/.test(given[1]))
      guardDriver(Database, Statement, (db) => !db.memory && db.name);
  });
  // Asking for it would warn the user that it is experimental.
  const { emitWarning } = process;
  process.emitWarning = () => {};
  const builtIn = /** @type {any} */ (process).getBuiltinModule?.("node:sqlite");
  process.emitWarning = emitWarning;
  if (builtIn) {
    guardDriver(builtIn.DatabaseSync, builtIn.StatementSync, (db) =>
      db.location ? db.location() : "SQLite",
    );
  }
}
