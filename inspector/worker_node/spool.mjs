// The recorder's messages for the inspector, appended to files that it reads and removes.
// A file never makes the program wait, and loses nothing when a process ends without cleaning up.

import { randomBytes } from "node:crypto";
import fs from "node:fs";
import { join } from "node:path";
import { encode } from "./wire.mjs";

const FILE_BYTES = 8 << 20;
const MOST_UNREAD_FILES = 64;
// Taken now: a test may replace them.
const { closeSync, existsSync, mkdirSync, openSync, writeSync } = fs;

export class Spool {
  isClosed = false;
  #name = `${process.pid}-${randomBytes(4).toString("hex")}`;
  #number = 0;
  #size = 0;

  /** @param {string} folder */
  constructor(folder) {
    this.folder = folder;
  }

  /**
   * Does some of the recorder's work. A recording with a silent gap would mislead.
   * @template T
   * @param {() => T} work
   */
  guarded(work) {
    try {
      return this.isClosed ? undefined : work();
    } catch (error) {
      this.giveUp(`it met ${error}`);
      return undefined;
    }
  }

  /** @param {{ type: string, [field: string]: unknown }} sighting */
  send(sighting) {
    const path = (/** @type {number} */ number) => join(this.folder, `${this.#name}.${number}`);
    if (this.#size >= FILE_BYTES) {
      [this.#number, this.#size] = [this.#number + 1, 0];
      if (existsSync(path(this.#number - MOST_UNREAD_FILES)))
        throw new Error("the inspector no longer takes what is recorded");
    }
    const data = encode(sighting);
    const descriptor = openSync(path(this.#number), "a", 0o600);
    try {
      for (let done = 0; done < data.length; ) done += writeSync(descriptor, data, done);
    } finally {
      closeSync(descriptor);
    }
    this.#size += data.length;
  }

  /**
   * Leaves one of the marks of `protocol/spool.py`.
   * @param {"started" | "stopped" | "bundled"} name
   */
  mark(name) {
    try {
      mkdirSync(join(this.folder, name));
    } catch {
      // It is there already, or the recording is over.
    }
  }

  /** @param {string} reason */
  giveUp(reason) {
    if (this.isClosed) return;
    this.isClosed = true;
    this.mark("stopped");
    process.stderr.write(`inspector: recording has stopped, since ${reason}.\n`);
  }
}
