/** What ADK's differential tests share: its own client, as its guide writes one, and short ways to define things. */
import { setImmediate } from 'node:timers/promises';
import {
  FunctionTool,
  Gemini,
  getFunctionCalls,
  InMemorySessionService,
  isApp,
  LlmAgent,
  Runner,
  StreamingMode,
  setLogger,
  stringifyContent,
} from '@google/adk';
import { fromAdk } from 'perdure/adk';
import { z } from 'zod';
import { MOCK_KEY } from '../support/provider.js';
import { eventsOf, openRuntime } from '../support/runtime.js';
import { sqliteDb } from '../support/stores.js';
import { FAILED, sideBySide } from './rig.js';

setLogger(null);

export const item = z.object({ item: z.string() });

/** Without usage, since a streaming ADK takes the event that reports it as a reason to call the model again. */
export const call = (tool: string, args = {}) => ({ calls: [{ tool, args }], usage: null });

/** Several calls in one chunk, as Gemini sends them. */
export function calls(...made: [string, object?][]) {
  const parts = made.map(([name, args = {}]) => ({ functionCall: { name, args } }));
  return { events: [{ candidates: [{ content: { role: 'model', parts }, finishReason: 'STOP' }] }] };
}

export function gemini(url: string, model = 'gemini-2.5-flash') {
  process.env.GOOGLE_GEMINI_BASE_URL = new URL(url).origin;
  return new Gemini({ model, apiKey: MOCK_KEY });
}

export const llmAgent = (url: string, config = {}) => new LlmAgent({ name: 'shop', model: gemini(url), ...config });

export const tool = (name: string, execute, more = {}) =>
  new FunctionTool({ name, description: name, parameters: item, execute, ...more });

/** A tool for which the adapted run waits and restarts, since `compare` makes it need an approval. */
export const pay = (act) =>
  tool('pay', ({ item }) => {
    act('pay', item);
    return { paid: item };
  });

/** The message with which ADK's client answers the latest call of `name` among `events`, if there is one. */
export function respondTo(events, name: string, response: object) {
  const found = events.flatMap(getFunctionCalls).findLast((each) => each.name === name);
  return found && [{ functionResponse: { id: found.id, name, response } }];
}

export const lastText = (events) => events.map(stringifyContent).findLast(Boolean) ?? '';

/**
 * `sideBySide` for ADK, where `make` gives an agent, or `{ root, ...options }` with what the runner and the adapter both
 * take. `client(events)` gives the parts with which the bare client goes on after a run, `read(events)` the bare output,
 * and `parts(input)` the bare message.
 */
export function compare({ client, read = lastText, parts = (text) => [{ text }], options, ...scenario }) {
  const split = (made) => (made.root ? made : { root: made });
  async function bare(made, inputs) {
    const { root, state, runConfig, ...services } = split(made);
    const sessionService = new InMemorySessionService();
    const runner = new Runner({ appName: 'agent', [isApp(root) ? 'app' : 'agent']: root, sessionService, ...services });
    const { userId, id: sessionId } = await sessionService.createSession({
      appName: runner.appName,
      userId: 'default',
      state,
    });
    const streaming = { ...runConfig, streamingMode: StreamingMode.SSE };
    async function run(message) {
      // ADK's compaction drops a message that has the same millisecond as the event before it.
      for (const now = Date.now(); Date.now() === now; ) await setImmediate();
      const events = [];
      const newMessage = { role: 'user', parts: message };
      for await (const event of runner.runAsync({ userId, sessionId, newMessage, runConfig: streaming }))
        if (!event.partial) events.push(event);
      const next = client?.(events);
      return next ? run(next) : events;
    }
    const outputs = [];
    for (const input of inputs) {
      const events = await run(parts(input)).catch(() => undefined);
      outputs.push(!events || events.at(-1)?.errorCode ? FAILED : read(events));
    }
    return outputs;
  }
  const adapt = (made) => {
    const { root, ...rest } = split(made);
    const waits = (scenario.waits ?? 1) > 0 && !client;
    return fromAdk(root, { name: 'agent', ...(waits && { tools: { pay: { approval: true } } }), ...rest, ...options });
  };
  return sideBySide({ inputs: ['Go.'], bare, adapt, ...scenario });
}

/** For what bare ADK cannot do: starts a session, whose every answer or message follows a restart. */
export async function adapted(define, input: unknown = 'Go.', runtimeOptions = {}) {
  const db = sqliteDb();
  const open = () => openRuntime({ db, agents: [define()], ...runtimeOptions });
  let runtime = await open();
  let session = await runtime.start('agent', input);
  async function afterRestart(act) {
    await runtime.close();
    runtime = await open();
    session = await runtime.session(session.id);
    await act(session);
    return session.settled();
  }
  const first = await session.settled();
  return {
    first,
    afterRestart,
    async answer(answer) {
      const [{ id }] = (await session.settled()).requests;
      return afterRestart((restarted) => restarted.answer(id, answer));
    },
    send: (message) => afterRestart((restarted) => restarted.send(message)),
    log: async () => JSON.stringify(await eventsOf(session)),
  };
}
