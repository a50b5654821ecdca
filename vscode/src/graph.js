// The graph at the cursor, in a webview. It is laid out here, and drawn by media/graph.js.

/** @type {typeof import("@dagrejs/dagre", { with: { "resolution-mode": "import" } })} */
// @ts-expect-error Its types know only of its ES module.
const dagre = require("@dagrejs/dagre");
const vscode = require("vscode");
const { active, command, complain, onMove, position } = require("./session");

const CHARACTER_WIDTH = 7.3;
const LONGEST_LABEL = 48;

/**
 * @typedef {{name: string, label: string, mark: string, visits: number, subgraph: boolean}} Node
 * @typedef {{from: string, to: string, conditional: boolean, taken: number}} Edge
 * @typedef {{title: string, observed: boolean, nodes: Node[], edges: Edge[]}} Graph
 * @typedef {{x: number, y: number}} Point
 * @typedef {{title: string, note: string, width: number, height: number,
 *   nodes: (Node & Point & {text: string, width: number, height: number})[],
 *   edges: (Edge & {points: Point[]})[]}} Drawing
 */

/**
 * @param {Graph} graph
 * @returns {Drawing}
 */
function layOut({ title, observed, nodes, edges }) {
  const layout = new dagre.graphlib.Graph();
  layout.setGraph({ ranksep: 28, nodesep: 24, marginx: 12, marginy: 12 });
  // By number, since dagre keeps ids as an object's keys, and a node may be named `constructor`.
  const ids = new Map(nodes.map((node, at) => [node.name, String(at)]));
  const boxes = nodes.map((node, at) => {
    const name = node.label.slice(0, LONGEST_LABEL) + (node.label[LONGEST_LABEL] ? "…" : "");
    const text = name + (node.subgraph ? " ▸" : "") + (node.visits > 1 ? ` ×${node.visits}` : "");
    const cells = text.length + (text.match(/[\u2e80-\ud7ff]/g)?.length ?? 0);
    const box = { ...node, text, x: 0, y: 0, width: cells * CHARACTER_WIDTH + 24, height: 28 };
    layout.setNode(String(at), box);
    return box;
  });
  const lines = edges.flatMap((edge) => {
    const [from, to, line] = [ids.get(edge.from), ids.get(edge.to), { ...edge, points: [] }];
    if (!from || !to) return [];
    layout.setEdge(from, to, line);
    return [line];
  });
  dagre.layout(layout);
  const { width = 0, height = 0 } = layout.graph();
  const note = observed ? "As far as the recording shows it." : "";
  return { title, note, width, height, nodes: boxes, edges: lines };
}

/**
 * No recorded text goes into this.
 * @param {vscode.Webview} webview
 * @param {vscode.Uri} media
 */
function page(webview, media) {
  const url = (/** @type {string} */ name) =>
    webview.asWebviewUri(vscode.Uri.joinPath(media, name));
  const policy = `default-src 'none'; style-src ${webview.cspSource}; script-src ${webview.cspSource}`;
  return `<!doctype html>
    <html lang="en">
      <meta http-equiv="Content-Security-Policy" content="${policy}">
      <link rel="stylesheet" href="${url("graph.css")}">
      <h1></h1>
      <p></p>
      <svg>
        <marker id="arrow" viewBox="0 0 8 8" refX="8" refY="4" markerWidth="6" markerHeight="6"
          orient="auto"><path d="M0 0 8 4 0 8z"/></marker>
        <g id="drawing"></g>
      </svg>
      <script src="${url("graph.js")}"></script>
    </html>`;
}

/** @param {vscode.ExtensionContext} context */
function register(context) {
  const media = vscode.Uri.joinPath(context.extensionUri, "media");
  /** @type {vscode.WebviewPanel | undefined} */
  let panel;
  let turn = 0;

  async function draw() {
    const [mine, session] = [++turn, active()];
    if (!panel?.visible) return;
    const blank = { title: "", note: "No recorded run is open.", width: 0, height: 0 };
    /** @type {Drawing} */
    let drawing = { ...blank, nodes: [], edges: [] };
    try {
      if (session && position()) drawing = layOut(await session.customRequest("inspector/graph"));
    } catch (error) {
      drawing.note = /** @type {Error} */ (error).message;
    }
    if (mine === turn) await panel?.webview.postMessage(drawing);
  }

  /** @param {string} node */
  async function visit(node) {
    // The stop opens its file in the active group, where it would cover the graph.
    await vscode.commands.executeCommand("workbench.action.focusFirstEditorGroup");
    await active()?.customRequest("inspector/visit", { node });
  }

  function show() {
    if (panel) return panel.reveal();
    const beside = { viewColumn: vscode.ViewColumn.Beside, preserveFocus: true };
    const options = { enableScripts: true, localResourceRoots: [media] };
    panel = vscode.window.createWebviewPanel("inspector.graph", "Graph", beside, options);
    panel.onDidDispose(() => {
      panel = undefined;
    });
    // The page sends a node that was clicked; or none, when it has loaded.
    panel.webview.onDidReceiveMessage(({ node }) =>
      node === undefined ? draw() : visit(node).catch(complain),
    );
    panel.webview.html = page(panel.webview, media);
  }

  return [command("graph", show), onMove(draw)];
}

module.exports = { register };
