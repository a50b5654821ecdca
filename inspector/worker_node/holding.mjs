// Holding a model's call at its request, and sending the edited copies that the parent asks for.

import { within } from "./context.mjs";
import { jsonBytes, parseBytes } from "./wire.mjs";

/** @import { CopySent, HttpRequest, HttpResponse } from "./protocol.js" */
/** @import { Asking, ChatCall } from "./models.mjs" */

const IN_PROCESS = "(in process)";
/** @type {Record<string, string>} */
const ROLES = { human: "user", ai: "assistant" };

/**
 * Sends each batch of copies and reports their answers, until the parent stops the task.
 * @param {ChatCall} call
 * @param {HttpRequest} http
 * @param {(body: any) => Promise<HttpResponse>} sendCopy
 * @returns {Promise<never>}
 */
export async function hold(call, http, sendCopy) {
  /**
   * @param {object} body
   * @returns {Promise<CopySent>}
   */
  async function send(body) {
    try {
      const response = await sendCopy(body);
      // A provider may quote the key that it turned down.
      const said =
        response.status >= 400 && call.withoutKeys(new TextDecoder().decode(response.data));
      return { response: said ? { ...response, data: new TextEncoder().encode(said) } : response };
    } catch (error) {
      return { error: call.withoutKeys(String(error)) };
    }
  }
  let { copies = [] } = await call.ready(http, []);
  for (;;) ({ copies = [] } = await call.ready(null, await Promise.all(copies.map(send))));
}

/**
 * Holds a call whose body cannot be seen, as if it were a request in OpenAI's form.
 * @param {ChatCall} call
 * @param {Asking} asking
 */
export function holdUnseen(call, { model, messages, options }) {
  const body = parseBytes(
    jsonBytes({ model: model.model ?? null, messages: messages.map(asJson) }),
  );
  call.mayLeave = true;
  call.ruling = {};
  return hold(call, { path: IN_PROCESS, body }, async (edited) => {
    const copies = messages.map((own, index) => {
      const { content, tool_calls } = edited.messages[index];
      const calls = own.tool_calls?.map((/** @type {any} */ each, /** @type {number} */ at) => ({
        ...each,
        args: tool_calls[at].function.arguments,
      }));
      return new own.constructor({
        ...own.lc_kwargs,
        content,
        ...(calls ? { tool_calls: calls } : {}),
      });
    });
    const { message } = (await within({ call }, () => model._generate(copies, options)))
      .generations[0];
    const choice = {
      message: asJson(message),
      finish_reason: message.response_metadata?.finish_reason,
    };
    return {
      status: 200,
      content_type: "application/json",
      data: jsonBytes({ choices: [choice], usage: message.usage_metadata }),
    };
  });
}

/** @param {any} message */
function asJson(message) {
  const { content, tool_call_id, tool_calls = [] } = message;
  const calls = tool_calls.map((/** @type {any} */ { id, name, args }) => ({
    id,
    function: { name, arguments: args },
  }));
  const role = message.role ?? ROLES[message.getType()] ?? message.getType();
  return { role, content, tool_call_id, tool_calls: calls.length ? calls : undefined };
}
