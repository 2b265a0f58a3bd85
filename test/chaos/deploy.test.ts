import { join } from 'node:path';
import { setTimeout as pause } from 'node:timers/promises';
import { createClient } from 'perdure/client';
import { expect, test, vi } from 'vitest';
import { project } from '../support/cli.js';
import { LONG } from '../support/long.js';
import { needPostgres, postgresDb } from '../support/postgres.js';
import { mockProvider } from '../support/provider.js';
import { eventsOf, openRuntime } from '../support/runtime.js';
import { PATIENTLY, type Service, startService } from '../support/service.js';
import { chargesIn } from './cashier.mjs';

// `npm run chaos` is the long run.
const RUNS = LONG ? 200 : 24;
const OUTAGE_SECONDS = LONG ? 300 : 4;
const COMMANDS = LONG ? (['serve', 'worker', 'worker'] as const) : (['serve', 'worker'] as const);
/** A process retries until it has seen this many failures in a row. */
const RETRIES_PER_PROCESS = 5;

const refunds = (creditKey: string) => `
import { appendFileSync } from 'node:fs';
import { agent, workflow } from 'perdure';

const writer = agent({ name: 'writer', model: 'openai/mock' });
const refunds = workflow({
  name: 'refunds',
  async run(ctx, order) {
    const effect = (key, name = key) => ctx.step(key, () => appendFileSync('ledger', order + '/' + name + '\\n'));
    await effect('${creditKey}', 'credit');
    await ctx.receive('posted');
    await effect('track');
    await ctx.receive('arrived');
    await effect('restock');
    await ctx.receive('inspected');
    const letter = await ctx.run('draft', writer, order);
    await effect('mail');
    return letter;
  },
});
export default [refunds, writer];
`;

/** The processes of one deployment, with the logs of those that have been replaced. */
class Deployment {
  readonly live: Service[] = [];
  readonly #all: Service[] = [];

  constructor(readonly options: Parameters<typeof startService>[2]) {}

  /** Starts each process anew from `file`, and then stops the one that it replaces. */
  async roll(file: string, afterEach?: (place: number) => Promise<unknown>) {
    for (const [place, command] of COMMANDS.entries()) {
      const old = this.live[place];
      this.live[place] = await startService(command, file, this.options);
      this.#all.push(this.live[place]);
      if (old) expect(await old.stop()).toMatchObject({ status: 0 });
      await afterEach?.(place);
    }
  }

  get client() {
    return createClient({ url: this.live[0].url });
  }

  get log() {
    return this.#all.flatMap((service) => service.log());
  }

  /** The sessions that a log line with this message and reason has named. */
  named(message: string, reason: string) {
    const lines = this.log.filter((line) => line.msg === message && line.reason === reason);
    return [...new Set(lines.map(({ sessionId }) => sessionId))].sort();
  }

  async untilHeld(reason: string, count: number) {
    for (const service of this.live)
      await vi.waitFor(async () => expect(await service.held(reason), reason).toBe(count), PATIENTLY);
  }
}

test(`${RUNS} parked runs go through a rolling deploy, a roll-back and a provider's outage, with each effect once`, {
  timeout: 180_000 + OUTAGE_SECONDS * 1000,
}, async (context) => {
  needPostgres(context);
  const db = await postgresDb();
  let down = true;
  const provider = await mockProvider(() => (down ? { error: { status: 503 } } : 'Refunded.'));
  const env = { ...provider.env, PERDURE_DB: db };
  const { dir, perdure } = project(
    { 'old.mjs': refunds('credit'), 'new.mjs': refunds('issue-credit'), ledger: '' },
    env,
  );
  const deployment = new Deployment({ cwd: dir, env });
  const orders = Array.from({ length: RUNS }, (_, index) => `order-${index}`).sort();
  const effects = () => chargesIn(join(dir, 'ledger')).sort();
  const once = (...names: string[]) => orders.flatMap((order) => names.map((name) => `${order}/${name}`)).sort();
  const signal = (topic: string, ids = orders) =>
    Promise.all(ids.map((id) => deployment.client.session(id).signal(topic)));

  await deployment.roll('old.mjs');
  const runtime = await openRuntime({ db, worker: false });
  const settled = () => Promise.all(orders.map((id) => runtime.session(id).settled()));
  await Promise.all(orders.map((id) => deployment.client.start('refunds', id, { id })));
  expect((await settled()).map(({ status }) => status)).toEqual(orders.map(() => 'waiting'));

  const [same, renamed] = await Promise.all(['old.mjs', 'new.mjs'].map((file) => perdure('check', file, '--json')));
  expect([same.status, same.json()]).toEqual([0, { ok: true, checked: RUNS, problems: [] }]);
  expect(renamed.status).toBe(1);
  const foretold = renamed.json().problems.sort((a, b) => (a.session < b.session ? -1 : 1));
  const message = expect.stringMatching(/"issue-credit".*"credit"/);
  expect(foretold).toEqual(orders.map((session) => ({ session, reason: 'code_changed', message })));

  // Some runs wake while both versions are up, and either may get them. In the end the new code meets them all.
  await deployment.roll('new.mjs', (place) =>
    signal(
      'posted',
      orders.filter((_, index) => index % COMMANDS.length === place),
    ),
  );
  await signal('arrived');
  await deployment.untilHeld('code_changed', RUNS);
  await vi.waitFor(() => expect(deployment.named('session held', 'code_changed')).toEqual(orders), PATIENTLY);
  expect(await deployment.client.session(orders[0]).state()).toMatchObject({
    held: { reason: 'code_changed', message },
    requests: [{ kind: 'code_changed' }],
  });
  expect(effects().filter((effect) => !effect.endsWith('/track'))).toEqual(once('credit'));

  await deployment.roll('old.mjs');
  await vi.waitFor(() => expect(effects()).toEqual(once('credit', 'track', 'restock')), PATIENTLY);
  await deployment.untilHeld('code_changed', 0);
  expect(deployment.named('session freed', 'code_changed')).toEqual(orders);
  expect((await runtime.requests()).items).toEqual([]);

  const downAt = performance.now();
  const outage = pause(OUTAGE_SECONDS * 1000);
  await signal('inspected');
  await vi.waitFor(() => expect(deployment.named('session held', 'unavailable')).toHaveLength(RUNS), PATIENTLY);
  await deployment.untilHeld('unavailable', RUNS);
  const untilAllHeld = provider.requests.length;
  await Promise.all([outage, provider.received(untilAllHeld + 1)]);
  down = false;
  const [upAt, refused] = [performance.now(), provider.requests.length];
  const states = await settled();
  const [downSeconds, recoverySeconds] = [(upAt - downAt) / 1000, (performance.now() - upAt) / 1000];

  expect(states).toMatchObject(orders.map(() => ({ status: 'completed', output: 'Refunded.' })));
  expect(effects()).toEqual(once('credit', 'track', 'restock', 'mail'));
  // Each run finds the outage for itself. After that they probe in turn, about once a second between them.
  const probes = 2 * Math.ceil(downSeconds);
  expect(refused).toBeLessThanOrEqual(RUNS + COMMANDS.length * RETRIES_PER_PROCESS + probes);
  expect(provider.requests.length - refused).toBe(RUNS);
  for (const id of orders) expect(await eventsOf(runtime.session(id), 'turn.started')).toHaveLength(1);
  expect(deployment.log.filter(({ msg }) => /worker error|turn failed|taken over/.test(msg))).toEqual([]);
  if (LONG)
    console.log(
      `${refused} requests in an outage of ${downSeconds.toFixed(0)} s, ${untilAllHeld} of them before all were held.`,
      `All had finished ${recoverySeconds.toFixed(1)} s after it. ${effects().length} effects.`,
    );
});
