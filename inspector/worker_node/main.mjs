// The worker for LangGraph.js: it answers the parent's requests, one at a time.

import { here } from "./context.mjs";
import { checkedInput, checkRecorded, depart, retryUnapplied } from "./departing.mjs";
import { describe, watchTools } from "./describing.mjs";
import { applyEdits } from "./edits.mjs";
import { connecting, installGuards } from "./guards.mjs";
import { nodeNames, nodePath, triggeredNodes } from "./internals.mjs";
import { connect, notice, Refusal, send, unlessRefused } from "./link.mjs";
import { compiled, LoadFailed, loadGraph, watchLoading } from "./loading.mjs";
import { LoneTask } from "./lone_task.mjs";
import { watchModels } from "./models.mjs";
import { failureOf } from "./places.mjs";
import { answering, watchQuestions } from "./questions.mjs";
import { hold, Scene } from "./scene.mjs";
import { seal, stopIn } from "./seal.mjs";
import { LiveRun, nodeHere, Supervisor, superviseRuns } from "./supervisor.mjs";
import { SCHEMA } from "./wire.mjs";

/** @import { Requests, Target } from "./protocol.js" */

/**
 * Returns the nodes among which the parent looks for those that the user has named.
 * @param {Scene} scene
 */
function knownNodes({ graph }) {
  const inner = [...graph.getSubgraphs(undefined, true)].map(([, subgraph]) => subgraph);
  return { nodes: [graph, ...inner].flatMap(nodeNames), other_nodes: compiled.flatMap(nodeNames) };
}

/** @type {{ [R in keyof Requests]?: (request: Requests[R][0]) => Promise<Requests[R][1]> }} */
const HANDLERS = {
  async Choose({ setup, graphs, recorded }) {
    /** @type {Record<string, number>} */
    const likeness = {};
    const failures = [];
    for (const [name, target] of Object.entries(graphs)) {
      try {
        const { graph } = await loadGraph(setup, target);
        const known = recorded.filter((each) => each in graph.nodes || each in graph.channels);
        likeness[name] = recorded.length ? known.length / recorded.length : 1;
      } catch (error) {
        failures.push(error);
      }
    }
    if (failures.length && !Object.values(likeness).includes(1)) throw failures[0];
    return likeness;
  },

  async Describe({ setup }) {
    return describe(await loadGraph(setup, /** @type {Target} */ (setup.graph)));
  },

  async ReadState({ setup, rows, at }) {
    const scene = await Scene.open(setup, rows);
    if (!scene.graphOf(at.ns))
      throw new Refusal("This subgraph is built as its node runs, so it cannot be asked.");
    await scene.checkFit([at.ns]);
    const { values, tasks } = await scene.state(at.ns, at.id);
    return { values: await scene.exported(values), next: tasks.map((task) => task.name) };
  },

  async EditRequest({ setup, rows, departure }) {
    if (!setup.graph) {
      const held = hold(rows);
      return held.changesFrom(rows, await applyEdits(held, departure));
    }
    const scene = await Scene.open(setup, rows);
    await scene.checkFit(departure.live);
    await scene.chooseContext(false);
    return scene.rows.changesFrom(rows, await depart(scene, departure));
  },

  async RunRequest(request) {
    const { setup, rows, departure, given, until } = request;
    const scene = await Scene.open(setup, rows);
    const isNewTurn = given?.type === "Given";
    if (departure) await scene.checkFit(departure.live);
    await scene.chooseContext(true);
    const edits = departure ? await depart(scene, departure, isNewTurn) : [];
    checkRecorded(scene);
    for (const step of isNewTurn ? [] : (rows.unapplied ?? [])) {
      if (!(departure?.as_node && step.at.id === departure.at.id))
        await retryUnapplied(scene, step);
    }
    const input = await (given?.type === "Given"
      ? checkedInput(scene, given.value, request.stored_input)
      : given && answering(scene, given));
    const next = (until && !given ? (departure?.live ?? []) : [])
      .filter((ns) => scene.rows.at(ns))
      .flatMap((ns) =>
        triggeredNodes(scene.rows.stored(ns).channel_values).map((node) => [...nodePath(ns), node]),
      );

    const go = await unlessRefused("Ready", {
      changes: scene.rows.changesFrom(rows, edits),
      next,
      ...(request.named_nodes?.length ? knownNodes(scene) : { nodes: [], other_nodes: [] }),
    });
    scene.rows.thread = go.thread;
    const live = new LiveRun(scene, request);
    const failure = go.run ? await live.execute("", input) : null;
    // What failed the run, such as a write conflict, may also fail the reading of its state.
    const values = await scene.state("").then(
      (state) => scene.exported(state.values),
      () => null,
    );
    return { failure, ran: live.ran, values };
  },

  async Verify(request) {
    const scene = await Scene.open(request.setup, request.rows);
    await scene.checkFit([request.task.at.ns]);
    await scene.chooseContext(true);
    // An edit that is refused is the user's mistake, and no result.
    if (request.edited) await depart(scene, request.edited);
    const lone = new LoneTask(scene, request);
    try {
      checkRecorded(scene);
      for (const step of request.rows.unapplied ?? [])
        await retryUnapplied(scene, { ...step, redo_all: true });
      return await lone.run();
    } catch (misfit) {
      if (!(misfit instanceof Refusal)) throw misfit;
      return {
        recorded: await lone.recorded(),
        failure: { type: "DoesNotFit", message: `${misfit.message} ${misfit.wayOut}`.trim() },
      };
    }
  },
};

/** @param {{ type: keyof Requests } & Record<string, any>} request */
async function answer(request) {
  seal.beginRequest(request.setup.permit);
  try {
    const handler = /** @type {Function | undefined} */ (HANDLERS[request.type]);
    if (!handler) throw new Refusal(`The worker for JavaScript cannot answer ${request.type}.`);
    send({ type: "Result", to: request.type, value: await handler(request) });
  } catch (thrown) {
    const loading = thrown instanceof LoadFailed;
    const error = loading ? thrown.cause : thrown;
    if (error instanceof Refusal) {
      const { message, wayOut, remedies, misspelt } = error;
      send({ type: "Refused", cause: message, way_out: wayOut, remedies, misspelt, loading });
    } else {
      send({ type: "Broken", failure: failureOf(error), loading });
    }
  } finally {
    seal.endRequest();
  }
}

/** Sends what the user's code prints to the parent, with the name of its node. */
function captureOutput() {
  for (const stream of /** @type {const} */ (["stdout", "stderr"])) {
    process[stream].write = (/** @type {any} */ data, /** @type {any[]} */ ...rest) => {
      send({ type: "Output", stream, text: Buffer.from(data).toString(), node: nodeHere() });
      const done = rest.find((each) => typeof each === "function");
      if (done) process.nextTick(done);
      return true;
    };
  }
}

process.setSourceMapsEnabled(true);
Error.stackTraceLimit = 50;
process.on("unhandledRejection", (error) => {
  if (!stopIn(error)) notice(`A promise was rejected, and nothing awaited it: ${error}`);
});
process.on("uncaughtException", (error) => {
  if (stopIn(error)) return;
  if (Supervisor.current) Supervisor.current.fail(error);
  else notice(`The graph's code threw outside any run: ${error}`);
});

// Code that has lost its context, as in a pool's callback, is still the current run's.
const referee = () =>
  seal.belongsToLoading() ? undefined : (here().run ?? Supervisor.current)?.referee;
watchModels(referee, (url) =>
  connecting(url.hostname, url.port || (url.protocol === "https:" ? 443 : 80)),
);
watchLoading();
watchTools();
watchQuestions();
superviseRuns();
installGuards();
captureOutput();

let answered = Promise.resolve();
const hello = {
  protocol: SCHEMA.version,
  language: "JavaScript",
  libraries: { node: process.versions.node },
  takes: SCHEMA.node_takes,
};
connect(hello, (request) => {
  answered = answered.then(() => answer(request));
});
