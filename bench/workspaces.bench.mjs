import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { problemWith } from '../.cache/modules/sandbox/survey.js';
import { agent, createRuntime } from '../dist/index.js';
import { bubblewrap, sandboxTools } from '../dist/sandbox/index.js';
import { scriptedModel } from '../dist/testing/index.js';
import { inNewProcess } from './support/process.mjs';
import { compare, percentile } from './support/report.mjs';

const SLOTS = 8;
// 64 files of 16 KB, random so that no two sessions share any.
const FILL = 'head -c 1048576 /dev/urandom | split -b 16384';
const CHECK = 'cat * | cksum';

export default async function workspaces(bench) {
  const problem = await problemWith(bubblewrap());
  if (problem) return console.log(`\nSkipped: ${problem}`);
  const kinds = bench.chosen(bench.stores.hasPostgres() ? ['sqlite', 'postgres'] : ['sqlite']);
  const measure = (title, what, sizes) =>
    compare(title, kinds, bench.runs, (kind) =>
      bench.stores.lend(kind, (db) => inNewProcess(import.meta.url, what, { db, ...sizes })),
    );
  const [sessions, files] = [bench.scaled(1000), bench.scaled(10_000)];
  await measure(`${sessions} sessions on ${SLOTS} slots: from a free slot to a restored 1 MB`, 'restore', { sessions });
  await measure(`A command that changes one file of ${files}, each 1 KB`, 'changeOne', { files });
}

/** An agent that runs its input as a command. `run` gives the output, and starts the session if `first`. */
async function open(db, options) {
  const model = scriptedModel(({ input, messages, results }) =>
    messages.at(-1).role === 'tool' ? results[0] : { tool: 'shell', args: { command: input } },
  );
  const runtime = await createRuntime({ db, agents: [agent({ name: 'a', model, tools: sandboxTools(options) })] });
  async function run(id, command, first) {
    await (first ? runtime.start('a', command, { id }) : runtime.session(id).send(command));
    const { output, error } = await runtime.session(id).settled();
    if (!output?.startsWith('{"exitCode":0')) throw new Error(`"${command}" gave ${output ?? error?.message}`);
    return JSON.parse(output).stdout;
  }
  return { runtime, run };
}

/** Keeps more sessions waiting than there are slots, without a thousand readers on the store. */
async function forEachSession(count, work) {
  let next = 0;
  const lane = async () => {
    while (next < count) await work(next++);
  };
  await Promise.all(Array.from({ length: 4 * SLOTS }, lane));
}

/** No sandbox is kept ready, so each time covers starting one, reading the files from the store and writing them. */
export async function restore({ db, sessions }) {
  const sums = [];
  const writer = await open(db, { slots: SLOTS });
  await forEachSession(sessions, async (index) => {
    sums[index] = await writer.run(`s${index}`, `${FILL} && ${CHECK}`, true);
  });
  await writer.runtime.close();

  const real = bubblewrap();
  const waits = [];
  async function create(spec) {
    const freeMs = performance.now();
    const sandbox = await real.create(spec);
    const run = sandbox.run.bind(sandbox);
    sandbox.run = (command) => {
      waits.push(performance.now() - freeMs);
      return run(command);
    };
    return sandbox;
  }
  const reader = await open(db, { backend: { ...real, create }, slots: SLOTS, warm: 0 });
  const startMs = performance.now();
  await forEachSession(sessions, async (index) => {
    if ((await reader.run(`s${index}`, CHECK)) !== sums[index]) throw new Error(`Session ${index} has other files.`);
  });
  const seconds = (performance.now() - startMs) / 1000;
  await reader.runtime.close();
  return { 'p95 ms': percentile(waits, 0.95), 'p50 ms': percentile(waits, 0.5), 'sessions/s': sessions / seconds };
}

export async function changeOne({ db, files }) {
  const folder = mkdtempSync(join(tmpdir(), 'perdure-bench-'));
  for (let index = 0; index < files; index++) {
    mkdirSync(join(folder, `d${index % 100}`), { recursive: true });
    writeFileSync(join(folder, `d${index % 100}/f${index}`), `${index}`.padEnd(1024));
  }
  const { runtime, run } = await open(db, { seed: { folder } });
  const query =
    'select count(*) as rows, sum(length(data) + length(refs) + length(hash)) as bytes from perdure.contents';
  const stored = async () => (await runtime.core.store.database.all(query))[0];
  await run('s', 'sleep 0.1', true).finally(() => rmSync(folder, { recursive: true }));
  const before = await stored();
  const startMs = performance.now();
  await run('s', 'echo changed >> d0/f0');
  const ms = performance.now() - startMs;
  const after = await stored();
  await runtime.close();
  return { 'bytes stored': after.bytes - before.bytes, rows: after.rows - before.rows, 'ms for the turn': ms };
}
