// What the suites for LangGraph and LangChain share.
import { BaseCallbackHandler } from '@langchain/core/callbacks/base';
import { Command, MemorySaver } from '@langchain/langgraph';
import { ChatOpenAI } from '@langchain/openai';
import { tool } from 'langchain';
import { z } from 'zod';
import { FAILED } from './rig.js';

export const PNG = 'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==';
export const PDF = Buffer.from('%PDF-1.4\n%%EOF\n').toString('base64');
export const order = z.object({ item: z.string() });
export const askToShip = { ship: { approval: true } };

export const chat = (url, settings = {}) =>
  new ChatOpenAI({ model: 'gpt-4o', apiKey: 'dummy', maxRetries: 0, configuration: { baseURL: url }, ...settings });

/** A tool that records each call as an effect. */
export const recording = (act, name, body = (_args, _runtime) => `${name} ok`, fields = {}) =>
  tool(
    (args, runtime) => {
      act(name, args);
      return body(args, runtime);
    },
    { name, description: name, schema: order, ...fields },
  );

/** A reply that calls these tools for a lamp. */
export const calls = (...tools) => ({
  calls: tools.map((each) => (typeof each === 'string' ? { tool: each, args: { item: 'lamp' } } : each)),
});

/** The mock provider only streams. This makes a bare model stream, as it does under `streamMode: 'messages'`. */
export const streaming = () => Object.assign(BaseCallbackHandler.fromMethods({}), { lc_prefer_streaming: true });

/** Runs a graph or an agent on one thread, and resumes each interrupt with `reply(value)`, as the guides do. */
export function onOneThread({ config = {}, streams = true, reply, toInput = asState, output = lastWords } = {}) {
  return async (graph, inputs) => {
    graph.checkpointer = new MemorySaver();
    const invoke = (input) =>
      graph.invoke(input, {
        ...config,
        context: structuredClone(config.context),
        configurable: { ...config.configurable, thread_id: 'one' },
        callbacks: streams ? [streaming()] : [],
      });
    async function turn(input) {
      let state = await invoke(toInput(input));
      while (state?.__interrupt__) {
        const answers = state.__interrupt__.map(({ id, value }) => [id, reply(value)]);
        state = await invoke(answers.length > 0 ? new Command({ resume: Object.fromEntries(answers) }) : null);
      }
      return output(state);
    }
    const outputs = [];
    for (const input of inputs) outputs.push(await turn(input).catch(() => FAILED));
    return outputs;
  };
}

/** Approves what asks for approval, and answers each question with `reply(value)`. */
export const replying = (reply) => (request) =>
  request.kind === 'question' ? { decision: 'reply', value: reply(request.args) } : { decision: 'approve' };

/** As OpenAI does, refuses a conversation that is empty, has a call with no result, or has a result with no call. */
export const strictly = (replies) => (request) => {
  const { messages } = request.body;
  if (!messages) return replies[request.index];
  let open = [];
  for (const { role, tool_calls = [], tool_call_id } of [...messages, { role: 'end' }]) {
    const fits = role === 'tool' ? open.includes(tool_call_id) : open.length === 0;
    if (!fits) return { error: { status: 400, message: "Each of 'tool_calls' must be followed by one tool message." } };
    open = role === 'tool' ? open.filter((id) => id !== tool_call_id) : tool_calls.map(({ id }) => id);
  }
  return messages.length > 0 ? replies[request.index] : { error: { status: 400, message: "'messages' is empty." } };
};

/** Lets the bare side run without streaming: a request for no stream gets the reply as one Chat Completions body. */
export const unstreamed = (replies) => ({
  script(request) {
    const reply = strictly(replies)(request);
    if (request.body.stream || reply.error) return reply;
    const { text = null, calls = [], finish } = typeof reply === 'string' ? { text: reply } : reply;
    const tool_calls = calls.map(({ tool, args }, at) => ({
      id: `call_${request.index}_${at}`,
      type: 'function',
      function: { name: tool, arguments: typeof args === 'string' ? args : JSON.stringify(args) },
    }));
    const message = { role: 'assistant', content: text ?? '', ...(calls.length > 0 && { tool_calls }) };
    const choice = { index: 0, message, finish_reason: finish ?? (calls.length > 0 ? 'tool_calls' : 'stop') };
    const usage = { prompt_tokens: 10, completion_tokens: 5 };
    return { error: { status: 200, body: { id: `chatcmpl-${request.index}`, choices: [choice], usage } } };
  },
  normalise: ({ stream: _stream, stream_options: _options, ...body }) => body,
});

export const TOO_LONG = {
  error: {
    status: 400,
    code: 'context_length_exceeded',
    message: 'Input tokens exceed the configured limit of 272000 tokens.',
  },
};

const asState = (input) => (typeof input === 'string' ? { messages: [{ role: 'user', content: input }] } : input);
const lastWords = (state) => state?.structuredResponse ?? state?.messages?.at(-1)?.text ?? state;
