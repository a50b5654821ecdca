// The README's tour, in VS Code:  node tour/tour.js EXTENSION.vsix FOLDER_FOR_SCREENSHOTS
// It needs `inspector` and `code-server` on PATH, and the browser's path in CHROMIUM.

const assert = require("node:assert");
const { execFileSync } = require("node:child_process");
const fs = require("node:fs");
const os = require("node:os");
const path = require("node:path");
const { openEditor } = require("./editor");

const [vsix, shots] = process.argv.slice(2);
const MARKUP = "<img src=x> $(bug) [a](command:b)";
const MARKUP_GRAPH = `
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import interrupt

class State(MessagesState):
    answer: object

def ask(state):
    return {"answer": interrupt(${JSON.stringify(MARKUP)})}

name = ${JSON.stringify(MARKUP.replace(":", " "))}
builder = StateGraph(State).add_node(name, ask)
graph = builder.add_edge(START, name).compile()
`;

/** @param {string} folder */
function makeWorkspace(folder) {
  fs.mkdirSync(folder);
  fs.writeFileSync(`${folder}/markup.py`, MARKUP_GRAPH);
  fs.writeFileSync(`${folder}/langgraph.json`, '{"graphs": {"markup": "./markup.py:graph"}}');
  const input = JSON.stringify({ messages: [{ role: "user", content: MARKUP }] });
  const run = ["run", "demo.db", "--graph", "markup.py:graph", "--input", input];
  for (const words of [["demo", "--no-open"], run]) {
    execFileSync("inspector", words, { cwd: folder, stdio: "pipe" });
  }
}

/** @param {import("playwright-core").Page} page */
async function tour(page) {
  /** @type {(within: string, text: string | RegExp) => import("playwright-core").Locator} */
  const row = (within, hasText) => page.locator(`${within} .monaco-list-row`, { hasText }).first();
  const choice = (/** @type {string} */ text) => row(".quick-input-widget", text);
  const variable = (/** @type {RegExp} */ text) => row(".debug-variables", text);
  const stopped = (/** @type {string} */ text) => row(".debug-call-stack", text).waitFor();
  const button = (/** @type {string} */ name) => page.getByRole("button", { name }).last();
  const tool = (/** @type {string} */ name) =>
    page.locator(`.debug-toolbar [aria-label^="${name}"]`);
  const graph = page.frameLocator("iframe.webview").frameLocator("#active-frame");
  const line = (/** @type {string} */ hasText) => page.locator(".view-line", { hasText }).first();
  const box = page.locator(".quick-input-box input");
  const status = (/** @type {string} */ hasText) =>
    page.locator(".statusbar-item", { hasText }).waitFor();
  const { keyboard } = page;
  let taken = 0;

  /** @param {string} name */
  async function shoot(name) {
    await page.screenshot({ path: `${shots}/${String(++taken).padStart(2, "0")}-${name}.png` });
    console.log(`✓ ${name}`);
  }

  /** @param {string} title */
  async function palette(title) {
    await keyboard.press("F1");
    await box.fill(`>${title}`);
    await choice(title).click();
  }

  /** @type {(target: import("playwright-core").Locator, name: string) => Promise<void>} */
  async function rightClick(target, name) {
    // A menu closes when the layout shifts, and lacks our items until the extension is read.
    for (let tries = 20; ; tries--) {
      await target.click({ button: "right" });
      try {
        await page.getByRole("menuitem", { name }).hover({ timeout: 5000 });
        return await keyboard.press("Enter");
      } catch (error) {
        if (!tries) throw error;
        await keyboard.press("Escape");
      }
    }
  }

  /** @param {RegExp} text */
  async function unfold(text) {
    if ((await variable(text).getAttribute("aria-expanded")) !== "true")
      await variable(text).click();
  }

  /** @param {string} text */
  async function arrowAt(text) {
    const top = await line(text).evaluate((element) => element.style.top);
    await page
      .locator(`.view-overlays > [style*="top:${top}"] .debug-top-stack-frame-line`)
      .waitFor();
  }

  /** @type {(shown: RegExp, path: string, typed: string) => Promise<void>} */
  async function setValue(shown, path, typed) {
    await variable(shown).click();
    await keyboard.press("F2");
    await page.locator(".quick-input-title", { hasText: `Set ${path}` }).waitFor();
    await keyboard.type(typed);
    await keyboard.press("Enter");
  }

  const database = row(".explorer-folders-view", /^demo\.db$/);
  await rightClick(database, "Debug Recorded Run");
  await button("Manage Workspace Trust").waitFor();
  await shoot("untrusted");
  await button("Manage Workspace Trust").click();
  await page.getByRole("button", { name: "Trust", exact: true }).click();
  await page.getByText("You trust this folder").waitFor();
  await button("Close Modal Editor").click();

  await rightClick(database, "Debug Recorded Run");
  await choice("<img src=x> $").waitFor();
  await shoot("threads");
  await keyboard.type("bank refused");
  await choice("<img").waitFor({ state: "detached" });
  await choice("refund-4812").click();
  await choice("Load the graph's code").click();
  await stopped("pay failed");
  await arrowAt("def pay");
  await page.locator(".exception-widget", { hasText: "the bank refused" }).waitFor();
  await unfold(/^order =/);
  await variable(/^total =\s*-2280/).waitFor();
  await shoot("failed");

  await palette("Add Function Breakpoint");
  await page.locator(".debug-breakpoints input[type=text]").fill("order.total < 0");
  await keyboard.press("Enter");
  await row(".debug-breakpoints", "order.total < 0").waitFor();
  await keyboard.press("Shift+Alt+F5");
  await stopped("before fraud");
  await rightClick(variable(/^discount =\s*20/), "Who Set This Value?");
  await choice("order.discount: 0.0 → 20").waitFor();
  await shoot("blame");
  await keyboard.press("Escape");
  await palette("Remove All Breakpoints");

  await keyboard.press("Control+F10"); // Variables has the focus, and takes Shift+F10 for its menu.
  await stopped("before price");
  await palette("LangGraph: Show What This Step Changed");
  await page.locator(".monaco-diff-editor .view-line", { hasText: /"discount":.20/ }).waitFor();
  await shoot("diff");
  await palette("View: Close Editor");

  await palette("LangGraph: Show the Graph");
  await graph.locator(".node", { hasText: "coupon" }).click();
  await stopped("before coupon");
  await page.getByRole("tab", { name: "Recorded Steps" }).click();
  await line('order = state["order"]').getByText('"order"').hover();
  await row(".debug-hover-widget", "SPRING").waitFor();
  await shoot("graph");
  await page.mouse.move(0, 0);
  await page.getByRole("tab", { name: "Graph" }).click({ button: "middle" });

  await keyboard.press("F11");
  await page.getByText("Run your code?").waitFor();
  await shoot("consent");
  await page.getByRole("button", { name: "Run", exact: true }).click();
  await stopped("in coupon");
  await keyboard.press("F10");
  await arrowAt("discount = PERCENT_OFF");
  await keyboard.press("F10");
  await arrowAt('"discount": discount');
  await variable(/^discount =\s*20/).waitFor();
  await shoot("inside");
  await keyboard.press("Shift+F10");
  await arrowAt("discount = PERCENT_OFF");
  await variable(/^discount =\s*20/).waitFor({ state: "detached" });
  await shoot("back-a-line");
  await keyboard.press("F5");
  await stopped("before price");

  await row(".part.panel", /^2\s+look_up/).click();
  await stopped("before coupon");
  await row(".part.panel", /^3\s+coupon/).click();
  await stopped("before price");
  await unfold(/^order =/);
  await setValue(/^discount =\s*20/, "order.discount", "0,2");
  await page.getByText("is not JSON").first().waitFor();
  assert.equal(await box.inputValue(), "0,2");
  await box.fill("0.2");
  await keyboard.press("Enter");
  await variable(/^discount =\s*0\.2/).waitFor();
  await status("(a fork of refund-4812)");
  await shoot("edited");
  await keyboard.press("F5");
  await stopped("the end");
  await variable(/^receipt =\s*"refunded 96\.00/).waitFor();
  await shoot("fork");

  // The failure is inside a subgraph, and the value is mended in its caller.
  await palette("LangGraph: Open Another Thread");
  await row(".quick-input-widget", "the bank refused").click();
  await stopped("pay failed");
  await row(".debug-call-stack", "in checkout").click();
  await variable(/^restock =/).waitFor();
  await unfold(/^order =/);
  await rightClick(variable(/^total =\s*-2280/), "Who Set This Value?");
  await choice("price").waitFor();
  await keyboard.press("Escape");
  await setValue(/^total =\s*-2280/, "order.total", "50");
  await status("(a fork of refund-4812)");
  await keyboard.press("F5");
  await variable(/^receipt =\s*"refunded 50\.00/).waitFor();
  await shoot("subgraph");

  await palette("View: Show Explorer");
  await rightClick(database, "Debug Recorded Run");
  await choice("notice-7").click();
  await choice("Load the graph's code").click();
  await stopped("review asks");
  await status("notice-7");
  await button("approve").waitFor();
  await variable(/^topic =/).waitFor();
  assert.equal(await page.locator(".exception-widget").count(), 0);
  await shoot("question");
  await button("approve").click();
  await page.getByRole("button", { name: "Run", exact: true }).click();
  await variable(/^outcome =\s*"published"/).waitFor();
  await tool("Stop").click();

  // With no code, from the palette; and what a stranger wrote stays text.
  await palette("LangGraph: Debug Recorded Run");
  await choice("demo.db").click();
  await choice("<img src=x> $").click();
  await choice("Only read the recording").click();
  const asked = page.locator(".notification-list-item-message", { hasText: "<img src=x> $(bug)" });
  await asked.waitFor();
  assert.equal(await asked.locator("a").count(), 0);
  await arrowAt("human:"); // An editor that opens closes the palette.
  await palette("LangGraph: Show the Graph");
  await graph.locator("text", { hasText: "<img src=x> $(bug)" }).waitFor();
  assert.equal(await graph.locator("img").count(), 0);
  await line("(input)").click({ position: { x: 20, y: 8 } }); // Its middle is out of sight.
  await keyboard.press("F9");
  await row(".debug-breakpoints", ".langgraph-run").waitFor();
  await keyboard.press("Shift+Alt+F5");
  await page.getByText("this step has a breakpoint").first().waitFor();
  await shoot("listing");

  await keyboard.press("F5");
  await stopped("asks");
  await palette("LangGraph: Read the Conversation");
  await line("── human").waitFor();
  await shoot("conversation");
  await palette("LangGraph: Answer the Interrupt");
  await choice("Answer with text").click();
  await page.getByText("It is sent as text").first().waitFor();
  await keyboard.type("4711");
  await keyboard.press("Enter");
  await page.getByRole("button", { name: "Run", exact: true }).click();
  await variable(/^answer =\s*"4711"/).waitFor();
  await shoot("answered");
}

async function main() {
  const home = fs.mkdtempSync(path.join(os.tmpdir(), "tour-"));
  fs.rmSync(shots, { recursive: true, force: true });
  makeWorkspace(`${home}/shop`);
  const { browser, page } = await openEditor(home, vsix, `${home}/shop`);
  try {
    await tour(page);
  } catch (error) {
    await page.screenshot({ path: `${shots}/went-wrong.png` });
    throw error;
  } finally {
    await browser.close();
  }
  fs.rmSync(home, { recursive: true, maxRetries: 5 });
  process.exit();
}

main();
