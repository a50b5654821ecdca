// Running a graph under supervision: every task, row and model call of a run passes through here.

import { here, never, within } from "./context.mjs";
import {
  beforeEachStep,
  bubblesUp,
  CONTROL_WRITES,
  nodePath,
  START,
  superviseGraphs,
  triggeredNodes,
} from "./internals.mjs";
import { ask, notice, send } from "./link.mjs";
import { failureOf } from "./places.mjs";
import { guardAnswers } from "./questions.mjs";
import { answerFromRecording, loadedWrites, recordedResult } from "./recorded_tools.mjs";
import { cameOut, seal } from "./seal.mjs";

/** @import { Failure, FullRow, RunRequest, WriteRow } from "./protocol.js" */
/** @import { Graph, Loop, Settled } from "./langgraph.js" */
/** @import { Task } from "./internals.mjs" */
/** @import { Scene } from "./scene.mjs" */

const LATE_REPORT_MS = 1000;
const LOST_CLASS =
  "LangGraph.js stores a Date as text, and an instance of a class as a plain object. If this value " +
  "was one in the recorded run, that is why it has no such method now.";

export function superviseRuns() {
  superviseGraphs(
    (_, loop, run) => {
      here().run?.watch(loop);
      return run();
    },
    (task, run) => here().run?.around(task, run) ?? run(),
  );
}

/** Runs a graph and stores nothing. Subclasses decide which tasks run, and where rows go. */
export class Supervisor {
  /** @type {Supervisor | undefined} */
  static current;
  /** Whether the parent has had its result. Whatever is left of it then waits for ever. */
  isOver = false;
  isHalted = false;
  /** @type {Map<unknown, Task>} What was thrown, with the innermost task that threw it. */
  thrown = new Map();
  /** @type {Failure | null} */
  #failure = null;
  /** @type {Set<Task>} Those that are running, and do not wait at a halt. */
  #busy = new Set();
  /** @type {Loop[]} */
  #loops = [];
  /** @type {Promise<unknown>[]} */
  #reports = [];
  #end = () => {};

  /** @param {Scene} scene */
  constructor(scene) {
    this.scene = scene;
    this.startsFromStored = scene.rows.checkpoints.size > 0;
    /** @type {import("./models.mjs").Referee} */
    this.referee = {
      uncached: !scene.setup.permit?.acts,
      begun: (call) => this.#unlessOver(() => ask("CallBegun", { call })),
      ready: async (call) => {
        const ruling = await this.#unlessOver(() => ask("CallReady", { call }));
        if (ruling.stop) await this.#stopCall("NoRecordedReply", ruling.stop);
        if (ruling.refusal) await this.#stopCall("ChangeRefused", ruling.refusal);
        return ruling;
      },
      ended: (call) => this.#unlessOver(() => ask("CallEnded", { call })),
      refuse: (reason) => this.#stopCall("ChangeRefused", `${reason} Nothing was sent.`),
      spoke: (text) => {
        if (text && scene.setup.tokens && !this.isOver)
          send({ type: "Output", stream: "token", text, node: nodeHere() });
      },
      waitFor: (report) => this.#reports.push(report),
    };
  }

  /**
   * Runs until the graph stops or is halted, and returns its failure, if any.
   * @param {string} ns
   * @param {unknown} input
   */
  async execute(ns, input) {
    const graph = /** @type {Graph} */ (this.scene.graphOf(ns));
    const config = { ...this.scene.config(ns), durability: "sync", streamMode: "custom" };
    const drain = async () => {
      for await (const _ of await graph.stream(input, config));
    };
    Supervisor.current = this.scene.saver.listener = this;
    seal.beginTasks();
    await new Promise((resolve) => {
      this.#end = () => resolve(undefined);
      within({ run: this }, drain).then(this.#end, (error) => this.fail(error));
    });
    await this.scene.saver.settled();
    if (this.#reports.length) {
      await Promise.race([
        Promise.all(this.#reports),
        new Promise((done) => setTimeout(done, LATE_REPORT_MS)),
      ]);
    }
    this.isOver = true;
    Supervisor.current = undefined;
    // A loop that waits for ever would go on polling its store's queue.
    for (const loop of this.#loops) void loop.store?.stop();
    return this.#failure;
  }

  /**
   * Ends the run at once.
   * @param {any} [error] A subgraph that runs by itself throws its question.
   */
  fail(error) {
    const first =
      error instanceof AggregateError && !this.thrown.has(error) ? error.errors[0] : error;
    if (first !== undefined && !bubblesUp(first) && !this.isOver) {
      this.#failure ??= failureOf(first, this.thrown.get(first)?.path.join("/") ?? null);
      if (/\.\w+ is not a function/.test(first?.message) && this.startsFromStored)
        notice(LOST_CLASS);
    }
    this.#end();
  }

  /**
   * Makes the running code wait for ever. The run ends once its other tasks have finished or wait
   * too.
   */
  halt() {
    this.isHalted = true;
    for (let task = here().task; task; task = task.outer) this.#busy.delete(task);
    this.#endIfIdle();
    return never();
  }

  #endIfIdle() {
    if (!this.isHalted) return;
    // LangGraph hands over a finished task's writes a moment later.
    setImmediate(() => this.#busy.size || this.#end());
  }

  /**
   * @param {string} type
   * @param {string} message
   */
  #stopCall(type, message) {
    this.#failure ??= { type, message, node: nodeHere() };
    return this.halt();
  }

  /**
   * @template T
   * @param {() => Promise<T>} work
   */
  #unlessOver(work) {
    return this.isOver || here().task?.isStopped ? never() : work();
  }

  /** @param {Loop} loop */
  isOurs(loop) {
    return (
      loop.checkpointer === this.scene.saver &&
      loop.config.configurable.thread_id === this.scene.rows.thread
    );
  }

  /** @param {Loop} loop */
  watch(loop) {
    this.#loops.push(loop);
    loop.cache = undefined;
    beforeEachStep(loop, () => this.isOurs(loop) && this.prepared(loop));
  }

  /**
   * @param {Task} task
   * @param {() => Promise<Settled>} run
   * @returns {Promise<Settled>}
   */
  async around(task, run) {
    if (this.isOver || (this.isHalted && !task.isCall)) return this.halt();
    if (task.isStopped) return never();
    const isOurs = this.isOurs(task.loop) && !task.isCall;
    this.#busy.add(task);
    try {
      const given = isOurs ? await this.admit(task) : undefined;
      if (isOurs) task.takeCalls(this.isTop(task));
      if (isOurs && !given && task.name !== START)
        send({ type: "Started", node: task.path.join("/") });
      const settled = given ? task.finishWith(given) : await this.#sealed(task, run);
      if (settled.error && !this.thrown.has(settled.error)) this.thrown.set(settled.error, task);
      if (isOurs) this.finished(task, settled.error);
      // A task that waits keeps its step from ending, and so LangGraph from throwing this.
      if (this.isHalted && settled.error && !bubblesUp(settled.error) && !task.outer) {
        this.#failure ??= failureOf(settled.error, task.path.join("/"));
      }
      return settled;
    } finally {
      this.#busy.delete(task);
      this.#endIfIdle();
    }
  }

  /**
   * Runs a task. If the seal stops it, it takes its recorded result or halts the run.
   * @param {Task} task
   * @param {() => Promise<Settled>} run
   */
  async #sealed(task, run) {
    const { scene } = this;
    const { recorded_tools, answered = {} } = scene.setup.permit ?? {};
    const recorded = recorded_tools ? await recordedResult(task) : undefined;
    let effect = answered[task.replayable ?? ""];
    if (!effect) {
      const settled = await run();
      cameOut(task, settled.error);
      if (!task.stop) return settled;
      if (!task.stop.hasComeOut || (task.answerable ?? task) !== task)
        seal.endProcess(task.stop, task);
      task.hasUnwound = true;
      task.raw.writes.length = 0;
      effect = task.stop.effect;
    }
    if (recorded) return task.finishWith(await answerFromRecording(scene, task, recorded, effect));
    this.#failure ??= { type: "Stopped", message: "", node: task.path.join("/"), effect };
    this.#busy.delete(task);
    return this.halt();
  }

  /**
   * Is told of each step of our thread before its tasks start.
   * @param {Loop} _loop
   */
  prepared(_loop) {}

  /**
   * May return the writes that a task is to have without running.
   * @param {Task} _task
   * @returns {Promise<[string, unknown][] | undefined>}
   */
  async admit(_task) {
    return undefined;
  }

  /**
   * Whether it is the one task that the run is for.
   * @param {Task} _task
   */
  isTop(_task) {
    return false;
  }

  /**
   * @param {Task} _task
   * @param {unknown} _error
   */
  finished(_task, _error) {}

  /**
   * @param {FullRow} _row
   * @param {Record<string, any>} _values
   * @returns {Promise<unknown>}
   */
  async checkpoint(_row, _values) {
    return undefined;
  }

  /**
   * @param {WriteRow[]} _rows
   * @returns {Promise<unknown> | void}
   */
  writes(_rows) {}
}

/** Returns the path of the node whose code is running. */
export function nodeHere() {
  return here().task?.path.join("/") ?? null;
}

/** Hands each row to the parent, and waits at each checkpoint until it is stored. */
export class LiveRun extends Supervisor {
  /** @type {Map<string, Task>} */
  #unreported = new Map();
  /**
   * @type {Map<string, string[]>} The nodes that have finished, by the checkpoint that they started
   *   from.
   */
  #done = new Map();
  /** @type {Task[]} */
  #doneInRoot = [];

  /**
   * @param {Scene} scene
   * @param {RunRequest} request
   */
  constructor(scene, { reuse, asked_at, changes_models }) {
    super(scene);
    this.reuse = reuse;
    this.askedAt = asked_at;
    this.referee.uncached ||= changes_models;
  }

  /** The root graph's finished nodes. Within a step, in LangGraph's order. */
  get ran() {
    const rank = (/** @type {Task} */ task) => task.sendIndex ?? Number.MAX_SAFE_INTEGER;
    const tasks = this.#doneInRoot.filter((task) => task.name !== START);
    tasks.sort((a, b) => a.step - b.step || rank(a) - rank(b) || (a.name < b.name ? -1 : 1));
    return tasks.map((task) => task.name);
  }

  /**
   * @override
   * @param {Task} task
   */
  async admit(task) {
    if (this.askedAt) await guardAnswers(this.scene, task, this.askedAt);
    if (!this.reuse.includes(task.name) && !this.reuse.includes(task.path.join("/")))
      return undefined;
    const reads = Object.values(task.loop.nodes[task.name].channels);
    const { checkpoint, path, sendIndex } = task;
    const recorded = await ask("Reuse", { checkpoint, path, send_index: sendIndex, reads });
    return recorded ? loadedWrites(this.scene, recorded) : undefined;
  }

  /**
   * @override
   * @param {Task} task
   * @param {unknown} error
   */
  finished(task, error) {
    if (!error) this.#unreported.set(task.id, task);
  }

  /**
   * @override
   * @param {WriteRow[]} rows
   */
  writes(rows) {
    if (this.isOver) return;
    send({ type: "NewWrites", rows });
    const task = this.#unreported.get(rows[0].task);
    if (!task || rows.every((row) => CONTROL_WRITES.has(row.channel))) return;
    this.#unreported.delete(task.id);
    this.#done.set(task.checkpoint, [...(this.#done.get(task.checkpoint) ?? []), task.name]);
    if (!task.ns) this.#doneInRoot.push(task);
  }

  /**
   * @override
   * @param {FullRow} row
   * @param {Record<string, any>} values
   */
  async checkpoint(row, values) {
    if (this.isOver) return never();
    const ran = this.#done.get(row.parent ?? "") ?? [];
    this.#done.delete(row.parent ?? "");
    const goesOn = await ask("StepMade", {
      row,
      path: nodePath(row.ns),
      ran,
      next: triggeredNodes(values),
    });
    return goesOn || this.halt();
  }
}
