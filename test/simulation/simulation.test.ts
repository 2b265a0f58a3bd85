import { execFile } from 'node:child_process';
import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { LONG } from '../support/long.js';

const root = resolve(import.meta.dirname, '../..');
/** `npm run simulate` runs 100,000. */
const SEEDS = LONG ? 200 : 100;
const REFUND_SEEDS = LONG ? 500 : 8;

function simulate(workload: string, from: number, seeds: number, dist?: string) {
  const args = [join(import.meta.dirname, 'run.mjs'), `--workload=${workload}`, `--from=${from}`, `--seeds=${seeds}`];
  const env = { ...process.env, PERDURE_SIMULATED_DIST: dist };
  return new Promise<{ seed?: number; violations?: string[]; totals: Record<string, number>; digest: string }>(
    (done, fail) => {
      execFile(process.execPath, args, { env }, (_error, stdout, stderr) =>
        stdout ? done(JSON.parse(stdout)) : fail(new Error(stderr)),
      );
    },
  );
}

/** A copy of the compiled modules with some lines changed. It lies inside the project, to find its dependencies. */
function broken(changes: readonly (readonly [file: string, sound: string, unsound: string])[]) {
  mkdirSync(join(root, '.cache'), { recursive: true });
  const dist = mkdtempSync(join(root, '.cache', 'broken-'));
  onTestFinished(() => rmSync(dist, { recursive: true }));
  cpSync(join(root, '.cache/modules'), dist, { recursive: true });
  for (const [file, sound, unsound] of changes) {
    const source = readFileSync(join(dist, file), 'utf8');
    expect(source).toContain(sound);
    writeFileSync(join(dist, file), source.replace(sound, unsound));
  }
  return dist;
}

test(`the first eight promises hold over ${SEEDS} seeds of crashes, pauses, outages and deploys`, {
  timeout: 600_000,
}, async () => {
  const { violations, seed, totals } = await simulate('sessions', 1, SEEDS);
  expect({ seed, violations }).toEqual({});
  const faults = [
    'crashes',
    'pauses',
    'drains',
    'store errors',
    'lost acknowledgements',
    'takeovers',
    'late outcomes',
    'reconciles',
    'deploys',
    'store outages',
    'full disks',
    'provider outages',
    'clock steps',
    'code_changed holds',
    'unavailable holds',
    'retries',
    'compensations',
  ];
  for (const seen of [...faults, 'forks', 'in_doubt requests', 'budget requests'])
    expect(totals[seen], seen).toBeGreaterThan(0);
});

test(`no key takes effect twice and no cap on units is passed, over ${REFUND_SEEDS} seeds`, {
  timeout: 600_000,
}, async () => {
  const { violations, seed, totals } = await simulate('refunds', 1, REFUND_SEEDS);
  expect({ seed, violations }).toEqual({});
  const faults = ['crashes', 'deploys', 'forks', 'retries', 'lost replies', 'declined requests'];
  const common = ['reuses', 'waits for a key', 'waits for units', 'caps reached', 'orphan doubts', 'queued turns'];
  const rare = [
    'compensations',
    'late outcomes',
    'changes of facts',
    'code_changed requests',
    'runs that paid on two days',
  ];
  for (const seen of [...faults, ...common, ...(LONG ? rare : [])]) expect(totals[seen], seen).toBeGreaterThan(0);
});

const GUARDS = [
  [
    'the epoch check',
    /Promise [23]/,
    ['store/commit/append.js', 'epoch = ?', '? > 0'],
    ['store/commit/batch.js', 'session?.epoch !== commit.epoch', '!session'],
  ],
  ['the intent record', /Promise [25]/, ['kernel/scope.js', 'await this.writer.flush();', '']],
  ['the inbox recheck', /Promise 1/, ['store/commit/batch.js', 'session.delivered > seen', 'false']],
  ['the replay check', /Promise 8/, ['kernel/replay.js', 'this.strict && this.#owed.size > 0', 'false']],
] as const;

// The search for a seed that needs the first guard takes longer than all the others.
test.for(GUARDS.slice(LONG ? 0 : 1))(
  'without %s a seed fails, and replays exactly',
  { timeout: 300_000 },
  async ([, promise, ...changes]) => {
    const dist = broken(changes);
    const found = await simulate('sessions', 1, 1000, dist);
    expect(found.violations?.join()).toMatch(promise);
    expect(await simulate('sessions', Number(found.seed), 1, dist)).toEqual(found);
  },
);

const REFUND_GUARDS = [
  [
    'the check of keys',
    /Promise 9: order . was refunded by/,
    ['store/commit/effects.js', 'return this.#taken(found, holder);', ';'],
  ],
  [
    'the check of caps',
    /Promise 10: .* were paid, under a cap/,
    ['store/effects/units.js', 'spent + reserved + needed <= cap', 'true'],
  ],
  [
    'the count of reserved units',
    /Promise 10: .* were paid, under a cap/,
    ['store/effects/units.js', 'spent + reserved + needed', 'spent + needed'],
  ],
  ['the recheck of facts', /no one approved under facts/, ['tool/admit.js', 'now.digest === facts?.digest', 'true']],
] as const;

test.for(REFUND_GUARDS.slice(0, LONG ? undefined : 2))(
  'without %s a seed of refunds fails',
  { timeout: 300_000 },
  async ([, promise, ...changes]) => {
    const dist = broken(changes);
    const found = await simulate('refunds', 1, 1000, dist);
    expect(found.violations?.join()).toMatch(promise);
    if (LONG) expect(await simulate('refunds', Number(found.seed), 1, dist)).toEqual(found);
  },
);
