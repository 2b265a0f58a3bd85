import type { Protocol, ScriptedReply } from './provider.js';

/** A reply's server-sent events, in two parts: a cut stream stops after `body`. */
export interface Wire {
  body: object[];
  ending: (object | string)[];
  /** The event that reports an overload in mid-stream. */
  overload: object;
}

const argumentsOf = ({ args = {} }) => (typeof args === 'string' ? args : JSON.stringify(args));
const piecesOf = ({ text }: ScriptedReply) => (text === undefined ? [] : [text].flat());
const halves = (text: string) => [text.slice(0, text.length >> 1), text.slice(text.length >> 1)];

/** Fills in the defaults. `serial` makes ids differ from one reply to the next. */
function complete(reply: ScriptedReply, serial: number) {
  const calls = (reply.calls ?? []).map((call, index) => ({
    ...call,
    id: call.id === null ? undefined : (call.id ?? `call_${serial}_${index}`),
    json: argumentsOf(call),
  }));
  const usage =
    reply.usage === null ? undefined : { input: 10, output: 5, cacheRead: 0, cacheWrite: 0, ...reply.usage };
  return { calls, usage, serial, pieces: piecesOf(reply), reasoning: reply.reasoning ?? [], finish: reply.finish };
}
type Reply = ReturnType<typeof complete>;

function chat({ calls, usage, pieces, reasoning, finish }: Reply): Wire {
  const chunk = (delta: object, finish_reason: string | null = null) => ({
    id: 'chatcmpl-1',
    object: 'chat.completion.chunk',
    choices: [{ index: 0, delta, finish_reason }],
  });
  const reason = { stop: calls.length ? 'tool_calls' : 'stop', length: 'length', refusal: 'content_filter' };
  const counts = usage && {
    prompt_tokens: usage.input,
    completion_tokens: usage.output,
    prompt_tokens_details: { cached_tokens: usage.cacheRead },
  };
  return {
    body: [
      chunk({ role: 'assistant' }),
      ...reasoning.map(({ text }) => chunk({ reasoning_content: text })),
      ...pieces.map((content) => chunk({ content })),
      ...calls.flatMap(({ id, tool, json, signature }, index) => {
        const extra_content = signature && { google: { thought_signature: signature } };
        return [
          chunk({
            tool_calls: [{ index, id, type: 'function', function: { name: tool, arguments: '' }, extra_content }],
          }),
          ...halves(json).map((half) => chunk({ tool_calls: [{ index, function: { arguments: half } }] })),
        ];
      }),
    ],
    ending: [chunk({}, reason[finish ?? 'stop']), ...(counts ? [{ choices: [], usage: counts }] : []), '[DONE]'],
    overload: { error: { message: 'Overloaded', type: 'server_error' } },
  };
}

function responses({ calls, usage, pieces, reasoning, finish, serial }: Reply): Wire {
  const body: object[] = [{ type: 'response.created', response: { id: `resp_${serial}`, created_at: 1, model: 'm' } }];
  const output: object[] = [];
  let output_index = 0;
  const addItem = (start: { id: string; [field: string]: unknown }, events: object[], end: object) => {
    body.push(
      { type: 'response.output_item.added', output_index, item: start },
      ...events.map((event) => ({ ...event, item_id: start.id, output_index })),
      { type: 'response.output_item.done', output_index, item: { ...start, ...end } },
    );
    output.push({ ...start, ...end });
    output_index++;
  };
  for (const { text, signature, redacted } of reasoning) {
    const summary = [
      { type: 'response.reasoning_summary_part.added', summary_index: 0 },
      { type: 'response.reasoning_summary_text.delta', summary_index: 0, delta: text },
      { type: 'response.reasoning_summary_part.done', summary_index: 0 },
    ];
    const start = { type: 'reasoning', id: `rs_${serial}_${output_index}` };
    const summarised = text ? [{ type: 'summary_text', text }] : [];
    addItem(start, text ? summary : [], { encrypted_content: signature ?? redacted, summary: summarised });
  }
  if (pieces.length) {
    const deltas = pieces.map((delta) => ({ type: 'response.output_text.delta', delta }));
    const content = [{ type: 'output_text', text: pieces.join(''), annotations: [] }];
    addItem({ type: 'message', id: `msg_${serial}` }, deltas, { role: 'assistant', status: 'completed', content });
  }
  for (const { id = '', tool, json } of calls) {
    addItem(
      { type: 'function_call', id: `fc_${serial}_${output_index}`, call_id: id, name: tool, arguments: '' },
      halves(json).map((delta) => ({ type: 'response.function_call_arguments.delta', delta })),
      { arguments: json, status: finish === 'length' ? 'incomplete' : 'completed' },
    );
  }
  const reason = { stop: undefined, length: 'max_output_tokens', refusal: 'content_filter' }[finish ?? 'stop'];
  const response = {
    id: `resp_${serial}`,
    output,
    incomplete_details: reason && { reason },
    usage: usage && {
      input_tokens: usage.input,
      output_tokens: usage.output,
      input_tokens_details: { cached_tokens: usage.cacheRead },
    },
  };
  return {
    body,
    ending: [{ type: reason ? 'response.incomplete' : 'response.completed', response }],
    overload: {
      type: 'error',
      sequence_number: 9,
      error: { type: 'server_error', code: 'server_error', message: 'Overloaded' },
    },
  };
}

function anthropic({ calls, usage, pieces, reasoning, finish, serial }: Reply): Wire {
  // Anthropic counts cached tokens apart from the rest of the input.
  const input = {
    input_tokens: usage ? usage.input - usage.cacheRead - usage.cacheWrite : 0,
    cache_read_input_tokens: usage?.cacheRead,
    cache_creation_input_tokens: usage?.cacheWrite,
  };
  const body: object[] = [{ type: 'message_start', message: { id: `msg_${serial}`, role: 'assistant', usage: input } }];
  let index = 0;
  const addBlock = (content_block: object, deltas: object[]) => {
    body.push(
      { type: 'content_block_start', index, content_block },
      ...deltas.map((delta) => ({ type: 'content_block_delta', index, delta })),
      { type: 'content_block_stop', index },
    );
    index++;
  };
  for (const { text, signature, redacted } of reasoning) {
    const deltas = [
      ...(text ? [{ type: 'thinking_delta', thinking: text }] : []),
      ...(signature ? [{ type: 'signature_delta', signature }] : []),
    ];
    if (redacted) addBlock({ type: 'redacted_thinking', data: redacted }, []);
    else addBlock({ type: 'thinking', thinking: '' }, deltas);
  }
  const textDeltas = pieces.map((text) => ({ type: 'text_delta', text }));
  if (pieces.length) addBlock({ type: 'text', text: '' }, textDeltas);
  for (const { id = '', tool, json } of calls) {
    const deltas = halves(json).map((partial_json) => ({ type: 'input_json_delta', partial_json }));
    addBlock({ type: 'tool_use', id, name: tool, input: {} }, deltas);
  }
  const reason = { stop: calls.length ? 'tool_use' : 'end_turn', length: 'max_tokens', refusal: 'refusal' };
  const delta = { stop_reason: reason[finish ?? 'stop'] };
  return {
    body,
    ending: [{ type: 'message_delta', delta, usage: { output_tokens: usage?.output ?? 0 } }, { type: 'message_stop' }],
    overload: { type: 'error', error: { type: 'overloaded_error', message: 'Overloaded' } },
  };
}

function gemini({ calls, usage, pieces, reasoning, finish }: Reply): Wire {
  const chunk = (...parts: object[]) => ({ candidates: [{ content: { role: 'model', parts } }] });
  // Gemini sends arguments as an object, so broken ones can only be left out.
  const argsOf = (json: string) => {
    try {
      return JSON.parse(json);
    } catch {
      return undefined;
    }
  };
  const finishReason = { stop: 'STOP', length: 'MAX_TOKENS', refusal: 'SAFETY' }[finish ?? 'stop'];
  const usageMetadata = usage && {
    promptTokenCount: usage.input,
    candidatesTokenCount: usage.output,
    cachedContentTokenCount: usage.cacheRead,
  };
  return {
    body: [
      ...reasoning.map(({ text = '', signature, redacted }) =>
        chunk({ text, thought: true, thoughtSignature: signature ?? redacted }),
      ),
      ...pieces.map((text) => chunk({ text })),
      ...calls.map(({ id, tool, json, signature }) =>
        chunk({ functionCall: { id, name: tool, args: argsOf(json) }, thoughtSignature: signature }),
      ),
    ],
    ending: [{ candidates: [{ content: { role: 'model', parts: [] }, finishReason }], usageMetadata }],
    overload: { error: { code: 503, message: 'Overloaded', status: 'UNAVAILABLE' } },
  };
}

const writers = { openai: responses, compat: chat, anthropic, google: gemini };

export function toWire(protocol: Protocol, reply: ScriptedReply, serial: number) {
  return writers[protocol](complete(reply, serial));
}

export function errorBody(protocol: Protocol, status: number, message: string, code?: string) {
  if (protocol === 'anthropic') return { type: 'error', error: { type: code ?? 'api_error', message } };
  if (protocol === 'google') return { error: { code: status, message, status: code ?? 'UNKNOWN' } };
  return { error: { message, type: 'api_error', param: null, code: code ?? null } };
}
