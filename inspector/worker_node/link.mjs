// The worker's end of the conversation with its parent.

import fs from "node:fs";
import { Socket } from "node:net";
import { decoder, encode } from "./wire.mjs";

/** @import { Misspelling, Questions, Refused, Remedy } from "./protocol.js" */

const [INCOMING, OUTGOING] = [3, 4];
const GREETING = Uint8Array.of(2);
// Taken before the seal guards it.
const { writeSync } = fs;

/** Something cannot be done. The parent shows it to the user as a message. */
export class Refusal extends Error {
  /**
   * @param {string} cause
   * @param {Remedy[]} remedies
   */
  constructor(cause, wayOut = "", ...remedies) {
    super(cause);
    this.wayOut = wayOut;
    this.remedies = remedies;
    /** @type {Misspelling | null} */
    this.misspelt = null;
  }

  /**
   * Has the parent add which of the known names may have been meant.
   * @param {unknown} wrong
   * @param {Iterable<string>} known
   */
  suggesting(wrong, known) {
    this.misspelt = { wrong: String(wrong), known: [...known] };
    return this;
  }
}

/** @type {Map<number, (value: any) => void>} */
const waiting = new Map();
let tickets = 0;
/** @type {Socket} */
let incoming;

/**
 * @param {import("./protocol.js").Hello} hello
 * @param {(request: any) => void} onRequest
 */
export function connect(hello, onRequest) {
  write(GREETING);
  send({ type: "Hello", ...hello });
  const onMessage = (/** @type {any} */ message) => {
    if (message.type !== "Reply") return onRequest(message);
    waiting.get(message.ticket)?.(message.value);
    waiting.delete(message.ticket);
  };
  incoming = new Socket({ fd: INCOMING, readable: true, writable: false })
    .on("data", decoder(onMessage))
    .on("close", () => process.kill(process.pid, "SIGKILL"));
}

/**
 * Waits for some work, or until nothing is left that could ever finish it.
 * @param {Promise<unknown>} work
 */
export async function untilIdle(work) {
  let onIdle = () => {};
  incoming.unref();
  try {
    await new Promise((resolve, reject) => {
      onIdle = () => resolve(incoming.ref());
      process.once("beforeExit", onIdle);
      work.then(resolve, reject);
    });
  } finally {
    incoming.ref();
    process.off("beforeExit", onIdle);
  }
}

/** @param {{ type: string, [field: string]: unknown }} message */
export function send(message) {
  write(encode(message));
}

/** @param {Uint8Array} data */
function write(data) {
  for (let done = 0; done < data.length; ) {
    try {
      done += writeSync(OUTGOING, data, done);
    } catch (error) {
      if (/** @type {NodeJS.ErrnoException} */ (error).code !== "EAGAIN") throw error;
    }
  }
}

/**
 * Sends a question, and returns the parent's reply.
 * @template {keyof Questions} Q
 * @param {Q} type
 * @param {Questions[Q][0]} fields
 * @returns {Promise<Questions[Q][1]>}
 */
export function ask(type, fields) {
  const ticket = tickets++;
  send({ type: "OpenQuestion", ticket, question: { type, ...fields } });
  return new Promise((resolve) => waiting.set(ticket, resolve));
}

/**
 * Asks, and throws the parent's refusal as the request's own.
 * @template {keyof Questions} Q
 * @param {Q} type
 * @param {Questions[Q][0]} fields
 * @returns {Promise<Exclude<Questions[Q][1], Refused>>}
 */
export async function unlessRefused(type, fields) {
  const reply = /** @type {any} */ (await ask(type, fields));
  if (reply?.cause) throw new Refusal(reply.cause, reply.way_out, ...reply.remedies);
  return reply;
}

/**
 * @param {string} text
 * @param {Remedy[]} remedies
 */
export function notice(text, ...remedies) {
  send({ type: "Notice", text, remedies });
}
