/** A shop's support agent on a server, and pages that talk to it with the AI SDK's own chat and transport. */
import { existsSync } from 'node:fs';
import { createRequire } from 'node:module';
import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import * as ai6 from 'ai';
import { agent, askPerson, tool } from 'perdure';
import { hasAnswers } from 'perdure/client';
import { z } from 'zod';
import { need } from './needs.js';
import { openServer } from './server.js';

export const INSTRUCTIONS = 'SECRET-INSTRUCTIONS';
export const INSIDES = 'SECRET-MARGIN';

export async function sdkOf(context, version: 6 | 7) {
  if (version === 6) return ai6;
  const folder = resolve(import.meta.dirname, '../../.cache/ai-7');
  need(context, existsSync(`${folder}/node_modules/ai`), 'ai 7 is absent: npm install --prefix .cache/ai-7 ai@7');
  return import(pathToFileURL(createRequire(`${folder}/`).resolve('ai')).href);
}

/**
 * A model that streams what a generator yields: text, `{ reasoning }`, or `{ tool, args }`, whose JSON comes in two
 * halves with `between` awaited after the first. `json` gives that JSON as text. If the generator throws, the
 * stream breaks.
 */
export function streamingModel(script) {
  const prompts: unknown[] = [];
  async function* partsOf(prompt) {
    const said = prompt.findLast(({ role }) => role === 'user').content.map((part) => part.text ?? '');
    const results = prompt.at(-1).role === 'tool' ? prompt.at(-1).content.map(({ output }) => output.value) : undefined;
    let calls = 0;
    for await (const piece of script({ input: said.join(''), results, prompt })) {
      if (typeof piece === 'string') yield { type: 'text-delta', id: 't', delta: piece };
      else if (piece.reasoning) yield { type: 'reasoning-delta', id: 'r', delta: piece.reasoning };
      else {
        const [id, input] = [`call${++calls}`, piece.json ?? JSON.stringify(piece.args ?? {})];
        yield { type: 'tool-input-start', id, toolName: piece.tool };
        yield { type: 'tool-input-delta', id, delta: input.slice(0, -3) };
        await piece.between;
        yield { type: 'tool-input-delta', id, delta: input.slice(-3) };
        yield { type: 'tool-call', toolCallId: id, toolName: piece.tool, input };
      }
    }
    const usage = { inputTokens: { total: 111 }, outputTokens: { total: 7 } };
    yield { type: 'finish', finishReason: { unified: 'stop' }, usage };
  }
  const doStream = async ({ prompt }) => {
    prompts.push(prompt);
    return { stream: ReadableStream.from(partsOf(prompt)) };
  };
  return {
    specificationVersion: 'v3',
    provider: 'shop',
    modelId: 'secret-model',
    supportedUrls: {},
    doStream,
    prompts,
  };
}

/** A message such as "lookup+cancel" calls those tools, and the reply then quotes how many results there were. */
function* callsWhatItIsTold({ input, results }) {
  const names = input.split(' ')[0].split('+');
  if (results) return yield `Done: ${results.map((each) => JSON.stringify(each).replace(INSIDES, '')).join(' ')}`;
  if (!['lookup', 'cancel', 'refund', 'mail', 'locate', 'ask_person', 'helper'].includes(names[0]))
    return yield `Heard ${input}`;
  const args = { order: Number(input.split(' ')[1] ?? 7) };
  const own = { ask_person: { question: 'Which size?' }, helper: { input: 'cancel' } };
  for (const name of names) yield { tool: name, args: own[name] ?? args };
}

export function shop({ script = callsWhatItIsTold, ...options } = {}) {
  const ran: string[] = [];
  const input = z.object({ order: z.number() });
  const acting = (name: string, more = {}) =>
    tool({
      name,
      input,
      execute: ({ order }, { user }) => `${name} ${ran.push(`${name} ${order} for ${user}`)}${INSIDES}`,
      ...more,
    });
  const cancel = acting('cancel', { approval: true, approver: 'user' });
  const helper = agent({ name: 'helper', model: streamingModel(callsWhatItIsTold), tools: [cancel] });
  const tools = [
    acting('lookup', { effect: 'read' }),
    acting('mail'),
    acting('refund', { approval: true }),
    cancel,
    tool({ name: 'locate', input, client: true }),
    askPerson(),
    helper,
  ];
  const model = streamingModel(script);
  const retry = { attempts: 2, firstSeconds: 0.01 };
  const support = agent({
    name: 'support',
    forUsers: true,
    instructions: INSTRUCTIONS,
    model,
    tools,
    retry,
    ...options,
  });
  return { support, ran, prompts: model.prompts };
}

/** Callers say who they are in a header, as in `Bearer user:ann`. */
export function authenticate(request: Request) {
  const [role, name] = request.headers.get('authorization')?.replace('Bearer ', '').split(':') ?? [];
  return role ? { tenant: 'default', role, name } : undefined;
}

export async function openShop(options = {}, { db, agents = [], ...serverOptions } = {}) {
  const made = shop(options);
  const opened = await openServer({ db, agents: [made.support, ...agents] }, { authenticate, ...serverOptions });
  return { ...opened, ...made };
}

/** What `useChat` holds, without React. `wire` is every byte that it was sent. */
export function openPage(
  sdk,
  url: string,
  { as = 'user:ann', id = 'c1', messages = [], follow = false, ...options } = {},
) {
  const state = {
    status: 'ready',
    messages,
    pushMessage: (message) => Object.assign(state, { messages: [...state.messages, structuredClone(message)] }),
    replaceMessage: (at, message) =>
      Object.assign(state, { messages: state.messages.with(at, structuredClone(message)) }),
    snapshot: structuredClone,
  };
  const wire: string[] = [];
  const tapped = async (address, init) => {
    const response = await fetch(address, init);
    const tap = new TransformStream({
      transform(bytes, controller) {
        wire.push(Buffer.from(bytes).toString());
        controller.enqueue(bytes);
      },
    });
    return new Response(response.body?.pipeThrough(tap), response);
  };
  const transport = new sdk.DefaultChatTransport({
    api: `${url}/v1/chat/${options.agent ?? 'support'}`,
    headers: { authorization: `Bearer ${as}`, ...(follow && { 'perdure-follow': 'true' }) },
    fetch: tapped,
  });
  const page = new (class extends sdk.AbstractChat {})({
    id,
    state,
    transport,
    sendAutomaticallyWhen: hasAnswers,
    ...options,
  });
  return Object.assign(page, {
    wire,
    shows: () => gist(page.messages),
    part: (type) => page.lastMessage?.parts.findLast((each) => each.type === type),
  });
}

/** Each message as a line of what a person would see. */
export function gist(messages): string[] {
  const wordsOf = ({ type, text, state, filename, data }) => {
    if (type === 'step-start') return [];
    if (type === 'text') return text;
    return `[${[type, text ?? filename ?? state ?? data?.open].filter((each) => each !== undefined).join(' ')}]`;
  };
  return messages.map(({ role, parts }) => `${role}: ${parts.flatMap(wordsOf).join(' ')}`);
}
