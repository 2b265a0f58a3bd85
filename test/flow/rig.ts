import { type Runtime, type RuntimeOptions, workflow } from 'perdure';
import { expect } from 'vitest';
import { latch, openRuntime } from '../support/runtime.js';
import { echo } from '../support/server.js';

export const KEY = { concurrencyKey: 'order:7' };

/** A runtime whose worker has the key, and is stuck in the turn of session "a". The session "b" is in the queue. */
export async function openStuck(db: string, options: RuntimeOptions = {}) {
  const begun = latch();
  const hang = () => new Promise(() => begun.open());
  const job = workflow({ name: 'job', run: (ctx) => ctx.step('hang', hang, { effect: 'read' }) });
  const runtime = await openRuntime({ db, agents: [job], onError() {}, ...options });
  for (const id of 'ab') await runtime.start('job', `${id}?`, { id, ...KEY });
  await begun.opened;
  return runtime;
}

export async function exportOf(runtime: Runtime, ids: string) {
  let file = '';
  for await (const line of runtime.export([...ids])) file += line;
  return file;
}

/**
 * Two runtimes on one store. A turn of `job` notes its input in `ran`. Then one that ends in "?" waits for the signal
 * "go", and one that holds "!" fails, the first time.
 */
export async function openFleet(db: string, { agents = [], ...options }: RuntimeOptions = {}) {
  const ran: string[] = [];
  const job = workflow({
    name: 'job',
    async run(ctx, name: string) {
      await ctx.step('note', () => {
        const first = !ran.includes(name);
        ran.push(name);
        if (name.includes('!') && first) throw new Error('Not yet.');
      });
      if (name.endsWith('?')) await ctx.receive('go');
      return name;
    },
  });
  const open = () => openRuntime({ db, agents: [job, echo, ...agents], ...options });
  const [one, two] = [await open(), await open()];
  let sent = 0;
  return {
    ran,
    job,
    one,
    two,
    /** Sends through each runtime in turn. "a1" goes to the session "a". */
    async send(...names: string[]) {
      for (const name of names) await [one, two][sent++ % 2].send('job', name[0], name, KEY);
    },
    settled: (ids: string) => Promise.all([...ids].map((id) => two.session(id).settled())),
    /** Workers take what has waited longest, so once a later session has run, whatever has not begun is held back. */
    async expectOnly(...names: string[]) {
      await (await one.start('echo', 1)).settled();
      expect(ran).toEqual(names);
    },
  };
}
