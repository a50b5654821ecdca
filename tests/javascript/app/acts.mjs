// A node for each way of acting on the world. Some use what was opened as this file was loaded.

import { execSync, spawn } from "node:child_process";
import { once } from "node:events";
import fs, { writeFileSync } from "node:fs";
import { mkdtemp, open, rm, writeFile } from "node:fs/promises";
import http from "node:http";
import http2 from "node:http2";
import net from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { chain } from "./graphs.mjs";

const world = new URL(process.env.WORLD_URL);
const socket = net.connect(Number(world.port), world.hostname).unref();
await once(socket, "connect");
const second = http2.createServer((_, answer) => answer.end()).listen(0, "127.0.0.1");
await once(second, "listening");
const session = http2.connect(`http://127.0.0.1:${second.address().port}`);
await once(session, "connect");
const [stream, handle] = [fs.createWriteStream("opened.log", { flags: "a" }), await open("opened.log", "a")];

const acts = {
  fetches: () => fetch(world).then((answer) => answer.text()),
  swallows: () => fetch(world).catch(() => {}),
  requests: () => new Promise((done) => http.get(world, (answer) => done(answer.resume()))),
  writesSocket: () => new Promise((done) => socket.write("GET / HTTP/1.0\r\n\r\n", done)),
  usesSession: () => once(session.request({ ":path": "/" }), "response"),
  writesFile: () => writeFileSync("acted.log", "x"),
  writesStream: () => new Promise((done) => stream.write("x", done)),
  writesHandle: () => handle.write("x"),
  executes: () => execSync("touch acted.log"),
  spawns: () => once(spawn("touch", ["acted.log"]), "exit"),
  harmless: async () => {
    const folder = await mkdtemp(join(tmpdir(), "scratch-"));
    await writeFile(join(folder, "own"), fs.readFileSync("package.json"));
    await rm(folder, { recursive: true });
  },
};

const asNode = ([name, act]) => [name, async () => (await act(), { log: [name] })];
export const graph = chain(Object.fromEntries(Object.entries(acts).map(asNode))).compile();
