// Seeing each call of a model: as LangChain makes it, and as it leaves through `fetch`. A referee
// decides what becomes of it. In the worker that is the parent, and the recorder only looks.

import { randomUUID } from "node:crypto";
import { here, within } from "./context.mjs";
import { hold, holdUnseen } from "./holding.mjs";
import { beside, whenLoaded } from "./hooks.mjs";
import { jsonBytes, SCHEMA } from "./wire.mjs";

/** @import { Begun, Decision, Ended, HttpRequest, HttpResponse, Outgoing, Ruling, Sent } from "./protocol.js" */

/**
 * @typedef {object} Referee
 * @property {(call: Begun) => Promise<Decision>} begun
 * @property {(call: Outgoing) => Promise<Ruling>} ready A call that is stopped waits for ever.
 * @property {(call: Ended) => Promise<unknown>} ended
 * @property {(reason: string) => Promise<never>} refuse
 * @property {boolean} [uncached] Whether a model's cache is to be neither read nor filled.
 * @property {(text: string) => void} [spoke] Is given a reply's text, as it comes.
 * @property {(work: Promise<unknown>) => void} [waitFor] Is given reports that are still to come.
 */

/** The clients that are known to use the global `fetch`, by `_llmType()`. */
const FETCHING_CLIENTS = /^(openai|azure_openai|anthropic|googlegenerativeai|ollama|xai|deepseek)$/;
const SHOWN_PARAMETERS = [
  "tool_choice",
  "response_format",
  "stop",
  "stop_sequences",
  "reasoning_effort",
];
// Clients do not try again after this status.
const UNSENT = { status: 400, content_type: "application/json", data: jsonBytes({}) };

/** @type {() => Referee | undefined} */
let refereeHere = () => undefined;
let calls = 0;
/** @type {typeof fetch} */
let watchedFetch;

/**
 * @param {() => Referee | undefined} referee Returns that of the running code, if it has one.
 * @param {(url: URL) => void} [judge] Is shown any other request, before it leaves.
 */
export function watchModels(referee, judge) {
  refereeHere = referee;
  watchFetch(judge);
  whenLoaded("BaseChatModel", ({ prototype: base }, file) => {
    const { _generateUncached: generate, _streamIterator: stream, streamEvents } = base;
    base._generateUncached = async function (/** @type {any[]} */ ...given) {
      watchProvider(this, base, file);
      /** @type {(() => Promise<void>)[]} */
      const reports = [];
      const generating = { metadata: given[2]?.metadata, reports };
      try {
        return await within({ generating }, () => generate.apply(this, given));
      } finally {
        // Only now does a reply have the id and the metadata that the graph will see.
        for (const report of reports) await report();
      }
    };
    const { generate: withCache } = base;
    base.generate = /** @this {any} */ function (/** @type {any[]} */ ...given) {
      const { cache } = this;
      if (!cache || !refereeHere()?.uncached) return withCache.apply(this, given);
      // It is read before the first `await`.
      this.cache = undefined;
      try {
        return withCache.apply(this, given);
      } finally {
        this.cache = cache;
      }
    };
    for (const [name, original] of Object.entries({ _streamIterator: stream, streamEvents })) {
      base[name] = function (/** @type {any[]} */ ...given) {
        watchProvider(this, base, file);
        return original.apply(this, given);
      };
    }
  });
}

/** One call of a model, by LangChain or by a provider's own client. */
export class ChatCall {
  number = calls++;
  /** Whether the referee lets it be sent. */
  sends = true;
  /** Whether its client sends through the global `fetch`, to an endpoint that is known. */
  isSeen = false;
  /** Whether its request is now being sent, by a means that the seal cannot tell from an act. */
  mayLeave = false;
  /** Whether the response's bytes are to be reported, since no message will be. */
  keepsResponse = false;
  /** @type {Ruling | undefined} Given before the call was made. */
  ruling;
  /** @type {Sent | null} */
  changed = null;
  /** @type {HttpResponse | null} */
  response = null;
  /** @type {string[]} The credentials in its headers, which an error may quote. */
  keys = [];
  #started = performance.now();

  /** @param {Referee} referee */
  constructor(referee) {
    this.referee = referee;
  }

  /**
   * @param {Sent | null} sent
   * @param {string | null} [kind]
   */
  async begin(sent, kind = null) {
    const { task, generating } = here();
    const metadata = { ...task?.raw.config.metadata, ...generating?.metadata };
    const [agent, purpose] = [metadata.lc_agent_name ?? null, kind ?? metadata.lc_source ?? null];
    const decision = await this.referee.begun({
      number: this.number,
      caller: task?.caller ?? null,
      agent,
      purpose,
      sent,
    });
    this.sends = decision.sends ?? true;
    return decision;
  }

  /**
   * @param {HttpRequest | null} http
   * @param {import("./protocol.js").CopySent[] | null} copies
   */
  ready(http, copies = null) {
    return this.referee.ready({
      number: this.number,
      sent: this.changed,
      http,
      has_parameters: false,
      copies,
    });
  }

  /** @param {string} text */
  withoutKeys(text) {
    return this.keys.reduce((rest, key) => rest.replaceAll(key, "**********"), text);
  }

  /**
   * @param {any} message
   * @param {unknown} [error]
   */
  async end(message, error) {
    this.mayLeave = false;
    await this.referee.ended({
      number: this.number,
      sent: this.changed,
      reply: message && !error ? blobOf(message) : null,
      error: error ? this.withoutKeys(String(error)) : null,
      seconds: (performance.now() - this.#started) / 1000,
      response: this.response,
    });
  }
}

/** @type {WeakSet<object>} */
const watched = new WeakSet();

/**
 * Wraps the three methods by which a provider's class is asked. A stand-in then goes through
 * LangChain's own code, so that callbacks and parsers see what they expect.
 * @param {any} model
 * @param {any} base
 * @param {string} file
 */
function watchProvider(model, base, file) {
  for (let owner = model; owner && owner !== base; owner = Object.getPrototypeOf(owner)) {
    if (watched.has(owner)) continue;
    watched.add(owner);
    const ways = {
      _generate: generated,
      _streamResponseChunks: streamed,
      _streamChatModelEvents: evented,
    };
    for (const [name, watch] of Object.entries(ways)) {
      if (!Object.hasOwn(owner, name)) continue;
      const original = owner[name];
      owner[name] = function (/** @type {any[]} */ ...[messages, ...rest]) {
        const { call, unsent } = here();
        const referee = call || unsent ? undefined : refereeHere();
        if (!referee) return original.call(this, messages, ...rest);
        const ask = (/** @type {any[]} */ given, quietly = false) =>
          original.call(this, given, ...(quietly ? rest.slice(0, 1) : rest));
        return watch(new ChatCall(referee), {
          model: this,
          base,
          file,
          messages,
          options: rest[0],
          ask,
        });
      };
    }
  }
}

/**
 * @typedef {object} Asking How LangChain asks a provider's class.
 * @property {any} model
 * @property {any} base
 * @property {string} file
 * @property {any[]} messages
 * @property {any} options
 * @property {(messages: any[], quietly?: boolean) => any} ask
 */

/**
 * Begins a call and makes the decided changes. Returns the fields of a message that stands in, if
 * any.
 * @param {ChatCall} call
 * @param {Asking} asking
 */
async function prepare(call, asking) {
  const sent = describe(asking);
  const { system, parameters } = await call.begin(sent);
  const { sends } = call;
  if (typeof system === "string") {
    const { SystemMessage } = await beside(asking.file, "../messages/index");
    const start = asking.messages.findIndex(
      (each) => !/^(system|developer)$/.test(each.role ?? each.getType()),
    );
    const rest = start < 0 ? [] : asking.messages.slice(start);
    asking.messages = [...(system ? [new SystemMessage(system)] : []), ...rest];
    call.changed = describe(asking);
  }
  const isSeen = usesFetch(asking.model);
  call.isSeen = isSeen;
  if (sends && !isSeen && Object.keys(parameters ?? {}).length) {
    await call.referee.refuse(`The parameters of ${asking.model.getName()} cannot be changed.`);
  }
  if (!sends) call.ruling = await call.ready(isSeen ? await unsentRequest(asking) : null);
  if (call.ruling?.hold && !isSeen) await holdUnseen(call, asking);
  if (!sends && !call.ruling?.reply && !isSeen) {
    await call.referee.refuse(`The recorded reply cannot be handed to ${asking.model.getName()}.`);
  }
  // What the program puts in the place of `fetch` may never call ours.
  call.mayLeave = sends && !(isSeen && globalThis.fetch === watchedFetch);
  return call.ruling?.reply ? replyFields(call.ruling.reply, sent) : undefined;
}

/**
 * @param {ChatCall} call
 * @param {Asking} asking
 */
async function generated(call, asking) {
  const standIn = await prepare(call, asking);
  const { generating } = here();
  try {
    const { AIMessage } = standIn
      ? await beside(asking.file, "../messages/index")
      : { AIMessage: null };
    const made = standIn && new AIMessage(standIn);
    const result = made
      ? { generations: [{ text: made.text, message: made }] }
      : await within({ call }, () => asking.ask(asking.messages));
    const message = result.generations[0]?.message;
    call.referee.spoke?.(message?.text ?? "");
    if (generating) generating.reports.push(() => call.end(message));
    else await call.end(message);
    return result;
  } catch (error) {
    await call.end(null, error);
    throw error;
  }
}

/**
 * @param {ChatCall} call
 * @param {Asking} asking
 */
async function* streamed(call, asking) {
  const standIn = await prepare(call, asking);
  const chunks = standIn
    ? asChunks(standIn, asking.file)
    : inCall(call, () => asking.ask(asking.messages));
  let whole, failure;
  try {
    for await (const chunk of chunks) {
      call.referee.spoke?.(chunk.text);
      yield chunk;
      whole = whole ? whole.concat(chunk) : chunk;
    }
  } catch (error) {
    failure = error;
    throw error;
  } finally {
    await call.end(whole?.message, failure);
  }
}

/**
 * @param {ChatCall} call
 * @param {Asking} asking
 */
async function* evented(call, asking) {
  const standIn = await prepare(call, asking);
  call.keepsResponse = !standIn;
  if (!standIn) return yield* inCall(call, () => asking.ask(asking.messages));
  const chunks = { _streamResponseChunks: () => asChunks(standIn, asking.file) };
  yield* asking.base._streamChatModelEvents.call(chunks, asking.messages, asking.options);
  const { AIMessage } = await beside(asking.file, "../messages/index");
  return await call.end(new AIMessage(standIn));
}

/**
 * Iterates inside a call. A generator's body has the context of whoever asks for its next item.
 * @param {ChatCall} call
 * @param {() => AsyncIterator<any>} make
 * @returns {AsyncIterable<any>}
 */
function inCall(call, make) {
  const items = make();
  const next = () => within({ call }, () => items.next());
  return { [Symbol.asyncIterator]: () => ({ next, return: items.return?.bind(items) }) };
}

/**
 * @param {any} fields
 * @param {string} file
 */
async function* asChunks({ tool_calls, ...fields }, file) {
  const { AIMessageChunk } = await beside(file, "../messages/index");
  const { ChatGenerationChunk } = await beside(file, "../outputs");
  const tool_call_chunks = tool_calls.map(
    (/** @type {any} */ call, /** @type {number} */ index) => ({
      ...call,
      index,
      args: JSON.stringify(call.args),
      type: "tool_call_chunk",
    }),
  );
  const message = new AIMessageChunk({ ...fields, tool_call_chunks });
  yield new ChatGenerationChunk({ text: message.text, message });
}

/**
 * Completes the fields of a stand-in. An object as `content` is structured output.
 * @param {Record<string, any>} given
 * @param {Sent} sent
 */
function replyFields({ type, $type, role, content = "", tool_calls = [], ...fields }, sent) {
  const isObject = content && typeof content === "object" && !Array.isArray(content);
  const choice = sent.parameters.tool_choice;
  const isForced = choice && !["auto", "none"].includes(choice.type ?? choice);
  if (isObject && isForced && sent.tools.length === 1 && !tool_calls.length) {
    [content, tool_calls] = ["", [{ name: sent.tools[0].name, args: content }]];
  }
  return {
    ...fields,
    id: fields.id ?? `run-${randomUUID()}`,
    content: isObject && content ? JSON.stringify(content) : (content ?? ""),
    tool_calls: tool_calls.map((/** @type {any} */ call) => ({
      args: {},
      type: "tool_call",
      ...call,
      id: call.id ?? `call_${randomUUID().replaceAll("-", "").slice(0, 24)}`,
    })),
  };
}

/** @param {any} model */
function usesFetch(model) {
  const ownFetch = model.clientConfig?.fetch ?? model.clientOptions?.fetch ?? model.fetch;
  return FETCHING_CLIENTS.test(model._llmType()) && !ownFetch;
}

/**
 * Returns the request that a call would send, by making the call where nothing can leave.
 * @param {Asking} asking
 * @returns {Promise<HttpRequest | null>}
 */
function unsentRequest(asking) {
  return new Promise((unsent) => {
    const attempt = async () => {
      const made = asking.ask(asking.messages, true);
      await (made.next ? made.next() : made);
    };
    const without = () => unsent(null);
    within({ unsent }, attempt).then(without, without);
  });
}

/**
 * Returns LangChain's view of a request. It serves where no body is seen.
 * @param {Asking} asking
 */
function describe({ model, messages, options }) {
  /** @type {Sent} */
  const sent = {
    model: model.model ?? null,
    messages: messages.map(blobOf),
    tools: [],
    parameters: {},
  };
  try {
    const { tools, ...settings } = model.invocationParams(options);
    sent.model = model.getLsParams(options).ls_model_name ?? sent.model;
    sent.tools = (tools ?? []).map((/** @type {any} */ each) => {
      const { name, type, description = "", parameters, input_schema } = each.function ?? each;
      return {
        name: name ?? type ?? "",
        description,
        parameters: parameters ?? input_schema ?? {},
      };
    });
    // Any other text or object may be a key or an address.
    const isShown = (/** @type {[string, unknown]} */ [name, value]) =>
      typeof value === "number" || SHOWN_PARAMETERS.includes(name);
    sent.parameters = JSON.parse(
      JSON.stringify(Object.fromEntries(Object.entries(settings).filter(isShown))),
    );
  } catch {
    // A model of an unusual make is still to be called.
  }
  return sent;
}

/** @param {any} message */
function blobOf(message) {
  try {
    return { type: "json", data: jsonBytes(message) };
  } catch {
    // A tool's artifact may be any object, and is not sent.
    return { type: "json", data: jsonBytes({ role: message.getType(), content: message.text }) };
  }
}

/** @param {(url: URL) => void} [judge] */
function watchFetch(judge) {
  const real = globalThis.fetch;
  /** @type {typeof fetch} */
  const send = (input, init) => within({ fetching: true }, () => real(input, init));

  globalThis.fetch = watchedFetch = async function fetch(input, init) {
    const place = input instanceof Request ? input.url : String(input);
    if (!/^https?:/i.test(place) || !URL.canParse(place)) return real(input, init);
    const { call, unsent } = here();
    const referee = call?.referee ?? refereeHere();
    const url = new URL(place);
    const isWatched =
      (referee || unsent) &&
      (init?.method ?? /** @type {any} */ (input).method)?.toUpperCase() === "POST";
    const text =
      isWatched && input instanceof Request && !init?.body
        ? await input.clone().text()
        : init?.body;
    const http = isWatched ? requestIn(url, text) : null;
    if (unsent) {
      if (http && kindOf(http)) unsent(http);
      return responseFrom(UNSENT);
    }
    const kind = http && (kindOf(http) ?? (call && !call.isSeen && "chat"));
    if (!referee || !http || !kind) {
      judge?.(url);
      return send(input, init);
    }

    const headers = new Headers(init?.headers ?? /** @type {any} */ (input).headers);
    const sendAs = (
      /** @type {HttpRequest} */ { path, body },
      signal = init?.signal ?? /** @type {any} */ (input).signal,
    ) => {
      headers.delete("content-length");
      const changed = { ...init, method: "POST", headers, signal, body: JSON.stringify(body) };
      return send(Object.assign(new URL(url), { pathname: path }), changed);
    };
    const own = call ?? new ChatCall(referee);
    own.keys = [...headers].flatMap(([name, value]) => {
      const key = value.split(" ").at(-1) ?? "";
      return /authorization|key|token/.test(name) && key.length >= 8 ? [key] : [];
    });
    if (!call) await own.begin(null, kind === "chat" ? null : kind);
    const ruling = own.ruling ?? (await own.ready(http));
    if (ruling.hold)
      await hold(own, http, async (body) => kept(await sendAs({ ...http, body }, null)));
    if (!own.sends && !ruling.response) await referee.refuse("No recorded reply fits this call.");
    const answering = ruling.response
      ? Promise.resolve(responseFrom(ruling.response))
      : ruling.request
        ? sendAs(ruling.request)
        : send(input, init);
    return call && !call.keepsResponse ? answering : reported(own, answering);
  };
}

/**
 * @param {URL} url
 * @param {unknown} body
 * @returns {HttpRequest | null}
 */
function requestIn(url, body) {
  try {
    const text = body instanceof Uint8Array ? new TextDecoder().decode(body) : body;
    return typeof text === "string" && text.startsWith("{")
      ? { path: url.pathname, body: JSON.parse(text) }
      : null;
  } catch {
    return null;
  }
}

/**
 * Returns what a request asks of a model, if it is one.
 * @param {HttpRequest} http
 */
function kindOf({ path, body }) {
  /** @type {[string, string, string][]} */
  const endpoints = SCHEMA.endpoints;
  const hasKeys = (/** @type {string} */ keys) =>
    keys.split(" ").every((choice) => choice.split("|").some((key) => key in body));
  return endpoints.find(
    ([, ending, keys]) => new RegExp(`(${ending})/?$`).test(path) && hasKeys(keys),
  )?.[0];
}

/**
 * Ends a call once its response has been read.
 * @param {ChatCall} call
 * @param {Promise<Response>} answering
 */
async function reported(call, answering) {
  const response = await answering.catch(async (error) => {
    await call.end(null, error);
    throw error;
  });
  const report = kept(response.clone()).then(
    (whole) => {
      call.response = whole;
      return call.end(null);
    },
    (error) => call.end(null, error),
  );
  call.referee.waitFor?.(report);
  return response;
}

/**
 * @param {Response} response
 * @returns {Promise<HttpResponse>}
 */
async function kept(response) {
  const data = new Uint8Array(await response.arrayBuffer());
  const { status, headers } = response;
  return {
    status,
    content_type: headers.get("content-type") ?? "",
    data,
    retry_after: Number(headers.get("retry-after")) || null,
  };
}

/** @param {HttpResponse} given */
function responseFrom({ status, content_type, data }) {
  // OpenAI's and Anthropic's clients would wait, and ask again for the same recorded error.
  const headers = { "content-type": content_type, "x-should-retry": "false" };
  return new Response(/** @type {any} */ (data), { status, headers });
}
