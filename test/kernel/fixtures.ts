import { agent, type Runtime, type RuntimeOptions, type Session, type Tool, workflow } from 'perdure';
import { scriptedModel } from 'perdure/testing';
import { openStore } from '../../src/store/open.js';
import { eventsOf, openRuntime } from '../support/runtime.js';

export const echo = workflow({ name: 'echo', run: (_ctx, input) => input });

/** Waits for the signal "go" if its input is "wait". */
export const gated = workflow({
  name: 'gated',
  run: (ctx, input) => (input === 'wait' ? ctx.receive('go').then(() => input) : input),
});

/** An agent that calls the tool once, and answers with what it was told. */
export function caller(tool: Tool) {
  return agent({
    name: 'caller',
    model: scriptedModel([{ tool: tool.name }, ({ results }) => results[0]]),
    tools: [tool],
  });
}

export function hang(onStart = () => {}) {
  onStart();
  return new Promise<never>(() => {});
}

/** Ends a runtime as a crash would, and starts the next without waiting for the leases to run out. */
export async function crashAndRestart(runtime: Runtime, options: RuntimeOptions = runtime.core.options) {
  await runtime.core.close(undefined);
  const store = await openStore(String(options.db));
  await store.database.all('update perdure.sessions set due_at = 0 where owner is not null');
  await store.close();
  return openRuntime(options);
}

export async function fieldOf(session: Session, type: string, field: string) {
  return (await eventsOf(session, type)).map(({ data }) => data[field]);
}
