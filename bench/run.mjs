// Runs the benchmarks: every `NAME.bench.mjs` in this folder, or those named. README.md says how to add one.
import { readdirSync } from 'node:fs';
import { availableParallelism, cpus, loadavg } from 'node:os';
import { parseArgs } from 'node:util';
import { Stores } from './support/stores.mjs';

const SUFFIX = '.bench.mjs';
const all = readdirSync(import.meta.dirname).flatMap((file) =>
  file.endsWith(SUFFIX) ? file.slice(0, -SUFFIX.length) : [],
);

function refuse(problem) {
  console.error(`${problem}\nUsage: npm run bench -- [${all.join('|')}]… [--scale N] [--runs N] [--only SUBJECT]…`);
  process.exit(2);
}

function parse() {
  const options = { scale: { type: 'string' }, runs: { type: 'string' }, only: { type: 'string', multiple: true } };
  try {
    return parseArgs({ options, allowPositionals: true });
  } catch (error) {
    return refuse(error.message);
  }
}

const { values, positionals } = parse();
const [scale, runs] = [Number(values.scale ?? 1), Number(values.runs ?? 3)];
if (!(scale > 0) || !Number.isInteger(runs) || runs < 1) refuse('--scale must be above 0, and --runs a whole number.');
for (const name of positionals) if (!all.includes(name)) refuse(`There is no benchmark "${name}".`);

const stores = new Stores();
const bench = {
  runs,
  stores,
  /** A size at this run's scale. */
  scaled: (size) => Math.max(1, Math.round(size * scale)),
  /** Those of the subjects that `--only` leaves. */
  chosen: (subjects) => subjects.filter((subject) => values.only?.includes(subject) ?? true),
};

console.log(
  `Node ${process.versions.node}, ${availableParallelism()} cores (${cpus()[0]?.model}), load ${loadavg()[0].toFixed(1)}.`,
);
console.log(`Scale ${scale}; medians of ${runs} runs, each in a new process.`);
process.once('SIGINT', () => stores.close().finally(() => process.exit(130)));
for (const name of positionals.length > 0 ? positionals : all) {
  try {
    await (await import(`./${name}${SUFFIX}`)).default(bench);
  } catch (error) {
    console.error(`\n${name} failed:`, error);
    process.exitCode = 1;
  }
}
await stores.close();
