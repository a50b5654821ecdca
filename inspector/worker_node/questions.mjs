// Answering a graph's questions, and seeing that an answer goes only to the one that it was given
// for. LangGraph matches answers to a task's questions by their order alone, and stores only the
// last question.

import { statSync } from "node:fs";
import { isDeepStrictEqual } from "node:util";
import { here } from "./context.mjs";
import { usersFiles } from "./describing.mjs";
import { whenLoaded } from "./hooks.mjs";
import { INTERRUPT, RESUME } from "./internals.mjs";
import { notice } from "./link.mjs";

/** @import { Answers, WriteRow } from "./protocol.js" */
/** @import { Task } from "./internals.mjs" */
/** @import { Scene } from "./scene.mjs" */

/** @type {WeakMap<Task, (question: unknown) => void>} */
const guards = new WeakMap();

export function watchQuestions() {
  whenLoaded("interrupt", (interrupt) => (/** @type {unknown[]} */ ...given) => {
    const { task } = here();
    if (task) guards.get(task)?.(given[0]);
    return interrupt(...given);
  });
}

/**
 * Returns a task's last question and its answers so far.
 * @param {Scene} scene
 * @param {WriteRow[]} rows The task's.
 */
async function askedBy({ saver }, rows) {
  const [asked, given] = [INTERRUPT, RESUME].map((name) =>
    rows.find((row) => row.channel === name),
  );
  /** @type {{ id: string, value: unknown }[]} */
  const questions = [asked ? await saver.value(asked) : []].flat();
  return {
    questions,
    given,
    answers: /** @type {unknown[]} */ (given ? await saver.value(given) : []),
  };
}

/**
 * Returns how many answers came before a question, where its id tells.
 * @param {Scene} scene
 * @param {string} id
 * @param {string} ns
 * @param {number} most
 */
function placeOf({ library }, id, ns, most) {
  return [...Array(most + 1).keys()].find((count) => library.interruptId?.(ns, count) === id);
}

/**
 * Returns the command that answers by id, once any earlier answer to those questions is forgotten.
 * LangGraph would use the earlier answer again without a word.
 * @param {Scene} scene
 * @param {Answers} answers
 */
export async function answering(scene, { by_id, askers, answered_before }) {
  const writes = [...scene.rows.newest.keys()].flatMap((ns) => scene.rows.writesAt(ns));
  for (const [task, ns] of Object.entries(askers)) {
    const { questions, given, answers } = await askedBy(
      scene,
      writes.filter((row) => row.task === task),
    );
    const question = questions.find(({ id }) => answered_before.includes(id));
    if (!question || !given) continue;
    const { type, data } = await scene.blob(
      answers.slice(0, placeOf(scene, question.id, ns, answers.length) ?? -1),
    );
    scene.rows.addWrite({ ...given, type, value: data });
  }
  // Always by id: a bare answer cannot be null, and stays stored to be used again.
  return new scene.library.Command({ resume: by_id });
}

/**
 * Watches a task that holds answers. A question may differ each time, as when a model words it. So
 * while the code is older than the question, the same place in the task means the same question.
 * @param {Scene} scene
 * @param {Task} task
 * @param {number} askedAt In seconds since 1970.
 */
export async function guardAnswers(scene, task, askedAt) {
  const { answers } = task;
  if (!answers.length) return;
  const rows = scene.rows.writesAt(task.ns, task.checkpoint).filter((row) => row.task === task.id);
  const {
    questions: [stored],
    answers: earlier,
  } = await askedBy(scene, rows);
  let place =
    answers.length > earlier.length
      ? earlier.length
      : placeOf(scene, stored?.id, task.ownNs, earlier.length);
  if (!stored || place === undefined) return;
  const runsTools = task.sendIndex === null && task.loop.nodes[task.name].bound?.tools;
  const plain = (/** @type {unknown} */ value) => JSON.parse(JSON.stringify(value ?? null));
  const name = task.path.join("/");
  let asked = 0;
  guards.set(task, (question) => {
    const [index, isStored] = [asked++, isDeepStrictEqual(plain(question), plain(stored.value))];
    if (
      place === undefined ||
      index > place ||
      index >= answers.length ||
      isStored === (index === place)
    )
      return;
    // Tools run side by side, and ask in any order.
    if (runsTools && isStored) {
      answers.splice(index, 0, ...answers.splice(place, 1));
      place = index;
      return;
    }
    if (
      !usersFiles().some(
        (file) => (statSync(file, { throwIfNoEntry: false })?.mtimeMs ?? 0) > askedAt * 1000,
      )
    )
      return;
    answers.length = 0;
    task.raw.writes.push([RESUME, []]);
    if (index) {
      throw new Error(
        `${name} no longer asks what it asked when it was answered. Resume from before its step.`,
      );
    }
    notice(
      `${name} does not ask the question that the answer was given for, or not in the same order. So no answer is used, and it asks anew.`,
    );
  });
}
