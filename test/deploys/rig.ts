import { type Definition, type RuntimeOptions, type Session, type WorkflowContext, workflow } from 'perdure';
import { vi } from 'vitest';
import { openRuntime } from '../support/runtime.js';

export type Code = (ctx: WorkflowContext, input: never) => unknown;

export const flow = (run: Code, options = {}) => workflow({ name: 'flow', ...options, run });

/** One store, with one runtime on it at a time. `done` is the world's account of what was done. */
export function site(db: string, shared: RuntimeOptions = {}) {
  const done: string[] = [];
  let runtime: Awaited<ReturnType<typeof openRuntime>> | undefined;
  return {
    done,
    /** The function of a step that does `name`. */
    does: (name: string) => () => {
      done.push(name);
      return name;
    },
    /** Stops the runtime, and starts one with this code. */
    async deploy(code: Code | Definition[], options: RuntimeOptions = {}) {
      await runtime?.close();
      runtime = await openRuntime({ db, agents: Array.isArray(code) ? code : [flow(code)], ...shared, ...options });
      return Object.assign(runtime, { s: runtime.session('s') });
    },
    /** Starts the session "s" under this code, and lets it settle. */
    async begin(code: Code | Definition[], input: unknown = 'in', options: RuntimeOptions = {}) {
      const begun = await this.deploy(code, options);
      await (await begun.start(Array.isArray(code) ? code[0] : 'flow', input, { id: 's' })).settled();
      return begun;
    },
    /** What `check` says of this code, without deploying it. */
    async check(code: Code | Definition[]) {
      const checker = await openRuntime({
        db,
        agents: Array.isArray(code) ? code : [flow(code)],
        ...shared,
        worker: false,
      });
      return checker.check().finally(() => checker.close());
    },
  };
}

export async function signalled(session: Session, topic = 'go', value?: unknown) {
  await session.signal(topic, value);
  return session.settled();
}

export async function answered(session: Session, decision: string, kind?: string) {
  const request = (await session.settled()).requests.find((each) => !kind || each.kind === kind);
  await session.answer(request.id, { decision, by: 'ops' });
  return session.settled();
}

export function heldFor(session: Session, reason: string) {
  return vi.waitUntil(async () => {
    const state = await session.state();
    return state.held?.reason === reason && state;
  }, 30_000);
}

export const overloaded = (retryAfterMs?: number) =>
  Object.assign(new Error('Overloaded'), { statusCode: 503, responseHeaders: { 'retry-after-ms': retryAfterMs } });
