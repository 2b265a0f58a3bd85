import { type AgentOptions, agent, type RuntimeOptions, type ToolOptions, tool } from 'perdure';
import { expect } from 'vitest';
import { z } from 'zod';
import type { ModelOptions } from '../../src/model/types.js';
import { mockProvider, type Protocol, type RecordedRequest, type Script } from '../support/provider.js';
import { openRuntime } from '../support/runtime.js';
import { sqliteDb } from '../support/stores.js';

export type RigOptions = Partial<AgentOptions<unknown>> & {
  protocol?: Protocol;
  modelOptions?: Partial<ModelOptions>;
  runtime?: RuntimeOptions;
  db?: string;
  input?: unknown;
  budget?: { usd?: number; tokens?: number };
};

/** Starts an agent whose model is a scripted server. */
export async function start(script: Script, options: RigOptions = {}) {
  const { protocol, modelOptions, runtime: runtimeOptions, db = sqliteDb(), input = 'Go', budget, ...rest } = options;
  const provider = await mockProvider(script);
  const model = provider.model(protocol, modelOptions);
  const open = (changes = {}) => {
    const agents = [agent({ name: 'a', model, retry: { firstSeconds: 0.001 }, ...rest, ...changes })];
    return openRuntime({ db, agents, ...runtimeOptions });
  };
  let runtime = await open();
  return {
    provider,
    session: await runtime.start('a', input, { id: 's', budget }),
    /** The transcript of one request, by default the latest. It must be one that providers accept. */
    sent: (index = -1) => validTranscript(provider.requests.at(index)),
    /** Drops the runtime with whatever it was doing, and gives the session in a new one. */
    async restart(changes: Partial<AgentOptions<unknown>> = {}) {
      await runtime.close({ graceSeconds: 0 });
      runtime = await open(changes);
      return runtime.session('s');
    },
  };
}

/** Starts an agent and waits until it settles. */
export async function run(script: Script, options: RigOptions = {}) {
  const rig = await start(script, options);
  return { ...rig, state: await rig.session.settled() };
}

/** An unsafe tool that keeps the amounts that it has charged. */
export function charger(options: Partial<ToolOptions<{ cents: number }>> = {}) {
  const charged: number[] = [];
  const charge = tool({
    name: 'charge',
    input: z.object({ cents: z.number().int() }),
    ...options,
    execute(args, call) {
      charged.push(args.cents);
      return options.execute ? options.execute(args, call) : `charged ${args.cents}`;
    },
  });
  return { charged, tools: [charge] };
}

export const charging = (...amounts: unknown[]) => ({
  calls: amounts.map((cents) => ({ tool: 'charge', args: { cents } })),
});

/** For a tool that runs until it is told to stop. */
export const untilAborted = (signal: AbortSignal) =>
  new Promise((_resolve, reject) => signal.addEventListener('abort', () => reject(signal.reason)));

type Line = { kind: string; text: string; id?: string };

const said = (kind: string, content): Line[] =>
  (typeof content === 'string' ? [{ text: content }] : (content ?? [])).flatMap(({ text }) =>
    text ? { kind, text } : [],
  );
const called = (id: string, name: string, json: string): Line => ({ kind: 'call', id, text: `${name} ${json}` });
const resulted = (id: string, text: string): Line => ({ kind: 'result', id, text });

const readers: Record<Protocol, (body) => Line[]> = {
  compat: ({ messages }) =>
    messages.flatMap(({ role, content, tool_calls = [], tool_call_id }) =>
      role === 'tool'
        ? resulted(tool_call_id, content)
        : [
            ...said(role, content),
            ...tool_calls.map(({ id, function: call }) => called(id, call.name, call.arguments)),
          ],
    ),
  openai: ({ input }) =>
    input.flatMap((item) => {
      if (item.type === 'function_call') return called(item.call_id, item.name, item.arguments);
      return item.type === 'function_call_output' ? resulted(item.call_id, item.output) : said(item.role, item.content);
    }),
  anthropic: ({ messages }) =>
    messages.flatMap(({ role, content }) => {
      expect(content).not.toEqual([]);
      return content.flatMap((part) => {
        if (part.type === 'tool_use') return called(part.id, part.name, JSON.stringify(part.input));
        return part.type === 'tool_result' ? resulted(part.tool_use_id, part.content) : said(role, [part]);
      });
    }),
  google: ({ contents }) =>
    contents.flatMap(({ role, parts }) => {
      expect(parts).not.toEqual([]);
      return parts.flatMap(({ functionCall: call, functionResponse: response, thought, text }) => {
        if (call) return called(call.id ?? call.name, call.name, JSON.stringify(call.args));
        if (response) return resulted(response.id ?? response.name, response.response.content);
        return thought ? [] : said(role === 'model' ? 'assistant' : role, text);
      });
    }),
};

/** The same lines for every protocol, after checking that each call is followed at once by its own result. */
function validTranscript({ protocol, body }: RecordedRequest) {
  const lines = readers[protocol](body).filter(({ kind }) => kind !== 'system' && kind !== 'developer');
  const open: string[] = [];
  for (const { kind, id } of lines) {
    if (kind === 'call') open.push(id);
    else if (kind === 'result') expect(id).toBe(open.shift() ?? 'an open call');
    else expect(open).toEqual([]);
  }
  expect(open).toEqual([]);
  expect(lines[0].kind).toBe('user');
  expect(lines.at(-1).kind).not.toBe('assistant');
  const ids = lines.filter(({ kind }) => kind === 'call').map(({ id }) => id);
  if (protocol === 'anthropic' || protocol === 'openai') expect(new Set(ids).size).toBe(ids.length);
  return lines.map(({ kind, text }) => `${kind}: ${text}`);
}

/** Matches text that holds these words, in this order. */
export const saying = (...words: string[]) =>
  expect.stringMatching(new RegExp(words.map((word) => word.replace(/[^\w ]/g, '\\$&')).join('.*'), 's'));
