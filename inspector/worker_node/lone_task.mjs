// Running one recorded task again, alone, and keeping what it writes.

import { refersToModel } from "./describing.mjs";
import { GOTO, HANDLED, namespaceOf, nodeNames, SENDS, Task } from "./internals.mjs";
import { notice, Refusal } from "./link.mjs";
import { Supervisor } from "./supervisor.mjs";

/** @import { FullRow, TaskResult, Verify, WriteRow, Written } from "./protocol.js" */
/** @import { Loop } from "./langgraph.js" */
/** @import { Scene } from "./scene.mjs" */

export class LoneTask extends Supervisor {
  /** @type {Task | undefined} */
  #found;
  /** @type {Task | undefined} Of a task that hands off, the one that stores what it gives. */
  #caller;
  /** @type {any} */
  #error;

  /**
   * @param {Scene} scene
   * @param {Verify} request
   */
  constructor(scene, request) {
    super(scene);
    this.request = request;
    this.wanted = request.task;
    this.answers = [...request.answers];
  }

  /** @returns {Promise<TaskResult>} */
  async run() {
    const { at, name, caller_at } = this.wanted;
    const graph = this.scene.graphOf(at.ns);
    if (graph && !(name in graph.nodes)) {
      throw new Refusal(`The graph has no node '${name}'.`).suggesting(name, nodeNames(graph));
    }
    if (this.request.only_a_model && !(graph && refersToModel(graph.nodes[name].bound))) {
      return { recorded: [], skipped: true };
    }
    const { ns } = caller_at ?? at;
    if (!graph)
      notice(`${name}'s subgraph is built as its node runs, so that node runs up to the call.`);
    const started = performance.now();
    const failure = await this.execute(this.scene.graphOf(ns) ? ns : "", null);
    const seconds = (performance.now() - started) / 1000;
    if (!this.#found && !failure) {
      throw new Refusal(
        `Today's graph does not start ${name} from this checkpoint.`,
        "Its edges have changed since the recording.",
      );
    }
    const [recorded, writes] = await Promise.all([this.recorded(), this.#written()]);
    return { recorded, writes, failure, rows: this.#rowsOf(this.#found), seconds };
  }

  /** Returns the recorded writes as they would be stored today, so that only values differ. */
  recorded() {
    return this.#exported(this.request.recorded);
  }

  /**
   * @param {WriteRow[]} rows
   * @returns {Promise<Written[]>}
   */
  #exported(rows) {
    const { scene } = this;
    return Promise.all(
      rows.map(async (row) => ({
        channel: row.channel,
        blob: await scene.blob(await scene.saver.value(row)),
      })),
    );
  }

  /** @returns {Promise<Written[]>} */
  #written() {
    const command = this.#error?.command;
    if (!command || this.#caller)
      return this.#exported(this.#rowsOf(command ? this.#caller : this.#found));
    const routes = [command.goto ?? []]
      .flat()
      .map((to) => (typeof to === "string" ? [GOTO + to, null] : [SENDS, to]));
    const writes = [...command._updateAsTuples(), ...routes];
    return Promise.all(
      writes.map(async ([channel, value]) => ({ channel, blob: await this.scene.blob(value) })),
    );
  }

  /** @param {Task | undefined} task */
  #rowsOf(task) {
    return task
      ? this.scene.rows.writesAt(task.ns, task.checkpoint).filter((row) => row.task === task.id)
      : [];
  }

  /**
   * Not by id, which changes with the edges that lead to the node.
   * @param {Task} task
   */
  #isWanted(task) {
    const { at, name, send_index } = this.wanted;
    return task.checkpoint === at.id && task.name === name && task.sendIndex === send_index;
  }

  /** @param {string} ns */
  #isInside(ns) {
    return Boolean(this.#found && holds(this.#found, ns));
  }

  /** @param {Task} task */
  #mayRun(task) {
    return this.#isWanted(task) || this.#isInside(task.ns) || holds(task, this.wanted.at.ns);
  }

  /**
   * Other tasks are taken out of the step, where they could use up its `maxConcurrency`.
   * @override
   * @param {Loop} loop
   */
  prepared(loop) {
    if (this.#isInside(namespaceOf(loop))) return;
    const kept = Object.entries(loop.tasks).filter(([, raw]) => this.#mayRun(new Task(raw, loop)));
    if (kept.length) loop.tasks = Object.fromEntries(kept);
  }

  /**
   * @override
   * @param {Task} task
   */
  async admit(task) {
    if (!this.#mayRun(task)) {
      // An error handler starts before the failed task's error is stored, and another task in vain.
      if (!this.#found) this.fail();
      return new Promise(() => {});
    }
    if (this.#isWanted(task)) this.#found = task;
    else if (task.checkpoint === this.wanted.caller_at?.id) this.#caller = task;
    const isOwn = (/** @type {any} */ { path, step, send_index }) =>
      String(path) === String(task.path) && step === task.step && send_index === task.sendIndex;
    const index = this.answers.findIndex(isOwn);
    if (index >= 0) {
      const [{ given, last }] = this.answers.splice(index, 1);
      const { saver } = this.scene;
      task.answerWith([
        ...(given ? await saver.value(given) : []),
        ...(await Promise.all(last.map((row) => saver.value(row)))),
      ]);
    }
    return undefined;
  }

  /**
   * @override
   * @param {Task} task
   */
  isTop(task) {
    return task === this.#found;
  }

  /**
   * @override
   * @param {Task} task
   * @param {unknown} error
   */
  finished(task, error) {
    if (task === this.#found) this.#error = error;
  }

  /**
   * @override
   * @param {WriteRow[]} rows
   */
  writes(rows) {
    const last = (this.#error?.command && this.#caller) || this.#found;
    if (rows[0].task !== last?.id) return undefined;
    this.fail(rows.some((row) => row.channel === HANDLED) ? undefined : this.#error);
    return this.halt();
  }

  /**
   * @override
   * @param {FullRow} row
   */
  async checkpoint(row) {
    return this.#isInside(row.ns) || this.halt();
  }
}

/**
 * Whether a namespace is that of a subgraph which the task runs, at any depth.
 * @param {Task} task
 * @param {string} ns
 */
function holds(task, ns) {
  // A subgraph with `checkpointer: true` leaves the ids of tasks out of its namespace.
  const own = [task.ownNs, task.path.join("|")];
  return own.some((start) => `${ns}|`.startsWith(`${start}|`));
}
