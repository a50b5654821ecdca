// Draws what src/graph.js has laid out. Names go in as text nodes, never as markup.

// @ts-expect-error VS Code gives this to a webview.
const host = acquireVsCodeApi();

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {(Element | string)[]} children
 */
function shape(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  element.append(...children);
  return element;
}

/** @param {import("../src/graph").Drawing["edges"][0]} edge */
function line({ points, conditional, taken }) {
  const [first, ...rest] = points;
  const curves = rest.map(({ x, y }, at) => {
    const next = rest[at + 1];
    return next ? `Q${x} ${y} ${(x + next.x) / 2} ${(y + next.y) / 2}` : `L${x} ${y}`;
  });
  const kinds = ["edge", conditional ? "conditional" : "", taken ? "" : "unused"];
  return shape("path", { class: kinds.join(" "), d: `M${first.x} ${first.y}${curves.join("")}` });
}

/** @param {import("../src/graph").Drawing["nodes"][0]} node */
function box({ name, label, text, mark, visits, x, y, width, height }) {
  const kinds = ["node", mark, mark || visits ? "" : "unused"];
  const element = shape(
    "g",
    { class: kinds.join(" "), role: "button", tabindex: 0 },
    shape("title", {}, mark ? `${label}: ${mark}` : label),
    shape("rect", { x: x - width / 2, y: y - height / 2, width, height, rx: 5 }),
    shape("text", { x, y }, text),
  );
  const visit = () => host.postMessage({ node: name });
  element.addEventListener("click", visit);
  element.addEventListener("keydown", (event) => event.key === "Enter" && visit());
  return element;
}

window.addEventListener("message", (event) => {
  /** @type {import("../src/graph").Drawing} */
  const { title, note, width, height, nodes, edges } = event.data;
  document.querySelector("h1")?.replaceChildren(title);
  document.querySelector("p")?.replaceChildren(note);
  document.querySelector("svg")?.setAttribute("width", String(width));
  document.querySelector("svg")?.setAttribute("height", String(height));
  document.querySelector("#drawing")?.replaceChildren(...edges.map(line), ...nodes.map(box));
  document.querySelector(".next, .failed, .asks")?.scrollIntoView({ block: "nearest" });
});
host.postMessage({});
