// Running one recorded task again, alone, and keeping what it writes.

import { refersToModel } from "./describing.mjs";
import { GOTO, HANDLED, namespaceOf, nodeNames, SENDS, Task } from "./internals.mjs";
import { notice, Refusal } from "./link.mjs";
import { watchQuestionsOf } from "./questions.mjs";
import { CANNOT_STORE, isUnserialized } from "./rows.mjs";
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
  /** @type {Map<number, { answers: number, asked: unknown[] }>} By its place in the request. */
  #askers = new Map();

  /**
   * @param {Scene} scene
   * @param {Verify} request
   */
  constructor(scene, request) {
    super(scene);
    this.request = request;
    this.wanted = request.task;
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
    // Any two such values are stored alike.
    if (!failure && writes.some(({ blob }) => isUnserialized(blob.data)))
      return { recorded, failure: { type: "CannotBeCompared", message: CANNOT_STORE } };
    const [rows, questioned] = [this.#rowsOf(this.#found), await this.#questioned()];
    return { recorded, writes, failure, rows, seconds, questioned };
  }

  /** Returns what the tasks that were given answers have asked, for the parent to compare. */
  #questioned() {
    const { scene } = this;
    return Promise.all(
      [...this.#askers].map(async ([asker, { answers, asked }]) => ({
        asker,
        answers,
        questions: await Promise.all(asked.map((question) => scene.blob(question))),
        numbered: Boolean(scene.library.interruptId),
      })),
    );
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
    const recorded = this.request.answers;
    const index = recorded.findIndex((each, at) => isOwn(each) && !this.#askers.has(at));
    if (index < 0) return undefined;
    const asker = { answers: 0, asked: /** @type {unknown[]} */ ([]) };
    this.#askers.set(index, asker);
    const [{ given, last }, { saver }] = [recorded[index], this.scene];
    task.answerWith([
      ...(given ? await saver.value(given) : []),
      ...(await Promise.all(last.map((row) => saver.value(row)))),
    ]);
    asker.answers = task.answers.length;
    watchQuestionsOf(task, (number, question) => asker.asked.splice(number, Infinity, question));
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
