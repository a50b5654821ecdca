// Answering a graph's questions, and seeing that an answer goes only to the one that it was given
// for. LangGraph matches answers to a task's questions by their order alone, and stores only the
// last question.

import { statSync } from "node:fs";
import { isDeepStrictEqual } from "node:util";
import { here } from "./context.mjs";
import { usersFiles } from "./describing.mjs";
import { whenLoaded } from "./hooks.mjs";
import { INTERRUPT, RESUME } from "./internals.mjs";
import { ask, notice } from "./link.mjs";
import { openCalls } from "./recorded_tools.mjs";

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
 * Shows each question of a task to a function, with the number of those that came before.
 * @param {Task} task
 * @param {(number: number, question: unknown) => void} look
 */
export function watchQuestionsOf(task, look) {
  guards.set(task, (question) => look(task.questionsAsked, question));
}

/**
 * Has the parent's rules watch a task that holds answers.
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
  const place =
    answers.length > earlier.length
      ? earlier.length
      : placeOf(scene, stored?.id, task.ownNs, earlier.length);
  if (!stored || place === undefined) return;
  let rules = await ask("Answering", {
    node: task.path.join("/"),
    answers: answers.length,
    place,
    runs_several_tools:
      "tools" in (task.loop.nodes[task.name].bound ?? {}) && openCalls(task.raw.input).length > 1,
  });
  const plain = (/** @type {unknown} */ value) => JSON.parse(JSON.stringify(value ?? null));
  const isNewer = (/** @type {string} */ file) =>
    (statSync(file, { throwIfNoEntry: false })?.mtimeMs ?? 0) > askedAt * 1000;
  watchQuestionsOf(task, (number, question) => {
    const isStored = () => isDeepStrictEqual(plain(question), plain(stored.value));
    const rule = rules.find((each) => each.number === number && each.is_stored === isStored());
    if (!rule || (rule.on_new_code && !usersFiles().some(isNewer))) return;
    if (rule.is_doubt) return notice(rule.words ?? "");
    rules = [];
    if (rule.words === null) return void answers.splice(number, 0, ...answers.splice(place, 1));
    answers.length = 0;
    task.raw.writes.push([RESUME, []]);
    if (number) throw new Error(rule.words);
    notice(rule.words);
  });
}
