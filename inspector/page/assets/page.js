// Shows one step at a time. All recorded text is in the document already, escaped by its template.

const TABS = ["summary", "changes", "messages", "state", "model"];
const NOTHING = {
  messages: "The state has no conversation at this step.",
  state: "The state is empty at this step, or cannot be read.",
  model: "No model is known to have been called in this step.",
};
const MOST_MARKS = 2000;

const byId = (id) => document.getElementById(id);
const fragments = [...byId("fragments").children].map((template) => template.content);
const steps = [...byId("steps").querySelectorAll("a")];
const figures = [...document.querySelectorAll("figure")];
const [pane, search] = [byId("pane"), byId("search")];
const used = (placeholder) => placeholder.dataset.use.match(/\d+/g) ?? [];
const names = (text) => text.split("\n");

let current = steps.length - 1;
let tab = "summary";
/** Whether the reader opened or closed each fold, so that it stays so from step to step. */
const folds = new Map();

/** Puts the shared fragments in their places. Those in a closed fold wait until it opens. */
function fill(root) {
  for (const child of [...root.children]) {
    if ("use" in child.dataset) {
      const copies = used(child).map((number) => fragments[number].cloneNode(true));
      copies.forEach(fill);
      child.replaceWith(...copies);
    } else {
      fill(child.localName === "details" && !child.open ? child.firstElementChild : child);
    }
  }
}

function foldKey(fold) {
  const label = fold.firstElementChild.querySelector("b")?.textContent;
  const outer = fold.parentElement.closest("details");
  const place = tab === "state" && label ? label : [...fold.parentElement.children].indexOf(fold);
  return `${outer ? foldKey(outer) : tab}\n${place}`;
}

function restoreFolds() {
  // The collection is live, so it comes to hold the folds inside those that are opened here.
  for (const fold of folds.size ? pane.getElementsByTagName("details") : []) {
    fold.open = folds.get(foldKey(fold)) ?? fold.open;
    if (fold.open) fill(fold);
  }
}

function showPane() {
  const number = steps[current].dataset[tab];
  byId("summary").hidden = tab !== "summary";
  pane.hidden = tab === "summary";
  pane.replaceChildren(number ? fragments[number].cloneNode(true) : (NOTHING[tab] ?? ""));
  fill(pane);
  restoreFolds();
  pane.scrollTop = tab === "messages" ? pane.scrollHeight : 0;
  for (const button of byId("tabs").children) button.ariaSelected = button.dataset.tab === tab;
  markMatches();
}

function showGraph() {
  const { graph, ran, next } = steps[current].dataset;
  const boxes = [...figures[graph].querySelectorAll("g")];
  const known = new Set(boxes.map(({ dataset }) => dataset.node));
  const drawn = (text) => names(text).filter((name) => known.has(name));
  const taken = new Set();
  let before = [];
  for (const { dataset } of steps.slice(0, current + 1)) {
    if (dataset.graph !== graph) continue;
    const now = drawn(dataset.ran);
    if ("turn" in dataset || now.includes("__start__")) taken.clear();
    for (const from of before) for (const to of now) taken.add(`${from}\n${to}`);
    if (now.length) before = now;
    if (!dataset.next) for (const from of before) taken.add(`${from}\n__end__`);
  }
  // Idle middleware is not drawn, so what follows it counts as next.
  const following = steps.slice(current + 1).find(({ dataset }) => dataset.graph === graph);
  const coming = drawn(next && !drawn(next).length && following ? following.dataset.ran : next);
  for (const figure of figures) figure.hidden = figure !== figures[graph];
  for (const { classList, dataset } of figures[graph].querySelectorAll("path")) {
    classList.toggle("taken", taken.has(`${dataset.from}\n${dataset.to}`));
  }
  for (const { classList, dataset } of boxes) {
    classList.toggle("ran", names(ran).includes(dataset.node));
    classList.toggle("next", coming.includes(dataset.node));
  }
}

function show(index, chosenTab) {
  steps[current].ariaCurrent = null;
  [current, tab] = [index, chosenTab];
  const [step, list] = [steps[current], byId("steps")];
  step.ariaCurrent = "step";
  const top = step.offsetTop - list.scrollTop;
  if (top < 0 || top + step.offsetHeight > list.clientHeight) {
    list.scrollTop = step.offsetTop - list.clientHeight / 2;
  }
  byId("place").textContent = step.dataset.place;
  byId("back").disabled = current === 0;
  byId("next").disabled = current === steps.length - 1;
  showPane();
  showGraph();
}

function go(index, chosenTab = tab === "summary" ? "changes" : tab) {
  if (!steps[index]) return;
  show(index, chosenTab);
  history.replaceState(null, "", `${steps[index].hash}/${tab}`);
}

function followAddress() {
  const [hash, named] = location.hash.split("/");
  const index = steps.findIndex((step) => step.hash === hash);
  if (index < 0) show(current, "summary");
  else go(index, TABS.includes(named) ? named : undefined);
}

/** Goes to the nearest step in a direction that is wanted. */
function move(by, isWanted = (step) => !search.value || step.classList.contains("found")) {
  let index = current + by;
  while (steps[index] && !isWanted(steps[index])) index += by;
  go(index);
}

function findSteps() {
  const wanted = search.value.toLowerCase();
  const known = new Map();
  const within = (root) =>
    root.textContent.toLowerCase().includes(wanted) ||
    [...root.querySelectorAll("[data-use]")].flatMap(used).some(has);
  function has(number) {
    if (!known.has(number)) known.set(number, within(fragments[number]));
    return known.get(number);
  }
  // Each request repeats the one before, so only the step where the text comes in is found.
  let wasSent = false;
  let count = 0;
  for (const step of wanted ? steps : []) {
    const { changes, model } = step.dataset;
    const isSent = model ? has(model) : wasSent;
    const isChanged = within(step) || has(changes);
    step.dataset.foundIn = isChanged ? "changes" : "model";
    count += step.classList.toggle("found", isChanged || (isSent && !wasSent && !count));
    wasSent = isSent;
  }
  byId("steps").classList.toggle("searched", Boolean(wanted));
  byId("found").textContent = wanted && `${count} step${count === 1 ? "" : "s"}`;
  markMatches();
}

function markMatches() {
  const [wanted, ranges] = [search.value.toLowerCase(), []];
  const texts = document.createTreeWalker(document.querySelector("main"), NodeFilter.SHOW_TEXT);
  while (wanted && ranges.length < MOST_MARKS && texts.nextNode()) {
    const [node, text] = [texts.currentNode, texts.currentNode.data.toLowerCase()];
    for (let at = text.indexOf(wanted); at >= 0; at = text.indexOf(wanted, at + wanted.length)) {
      const ends = { startOffset: at, endOffset: at + wanted.length };
      ranges.push(new StaticRange({ startContainer: node, endContainer: node, ...ends }));
    }
  }
  CSS.highlights?.set("found", new Highlight(...ranges));
}

function onKey(event) {
  const { key, shiftKey } = event;
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const by = { arrowright: 1, n: 1, arrowleft: -1, p: -1 }[key.toLowerCase()];
  if (event.target === search) {
    const first = steps.findIndex((step) => search.value && step.classList.contains("found"));
    if (key !== "Enter" || first < 0) return;
    search.blur();
    go(first, steps[first].dataset.foundIn);
  } else if (by) move(by, shiftKey ? (step) => "turn" in step.dataset : undefined);
  else if (key === "Home" || key === "End") go(key === "Home" ? 0 : steps.length - 1);
  else if (TABS[key - 1]) go(current, TABS[key - 1]);
  else if (key === "/") search.select();
  else if (key === "Escape") {
    search.value = "";
    findSteps();
  } else return;
  event.preventDefault();
}

function onClick({ target }) {
  const [node, fold] = [target.closest("g")?.dataset.node, target.closest("summary")?.parentElement];
  if (target.dataset.tab) go(current, target.dataset.tab);
  else if (target.id === "back" || target.id === "next") move(target.id === "next" ? 1 : -1);
  else if (fold) folds.set(foldKey(fold), !fold.open);
  else if (node) {
    const { graph } = steps[current].dataset;
    const ran = ({ dataset }) => dataset.graph === graph && names(dataset.ran).includes(node);
    const later = steps.findIndex((step, index) => index > current && ran(step));
    go(later < 0 ? steps.findIndex(ran) : later);
  }
}

function onToggle({ target }) {
  fill(target);
  markMatches();
}

document.addEventListener("keydown", onKey);
document.addEventListener("click", onClick);
document.addEventListener("toggle", (event) => event.target.open && onToggle(event), true);
window.addEventListener("hashchange", followAddress);
search.addEventListener("input", findSteps);
fill(byId("steps"));
fill(byId("summary"));
followAddress();
