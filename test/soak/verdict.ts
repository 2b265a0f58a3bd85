// What counts as a leak, and the table of what was measured.
import type { Sample } from './server.js';

/** A sample, with the time and the number of jobs begun so far. */
export type Reading = Sample & { seconds: number; jobs: number };

const MB = 1024 * 1024;
/**
 * How much each may grow after the warm-up, so a longer soak finds a slower leak. V8's records of the functions that it
 * optimises add about 0.6 MB to the heap. Resident memory also holds caches, and what the allocator keeps.
 */
const GROWTH_BYTES = { heap: 1.5 * MB, external: MB, rss: 48 * MB, childRss: 32 * MB };
/** A server at rest may have no more of these than it had after the warm-up. */
const COUNTS = ['descriptors', 'threads', 'children', 'temporaryFiles', 'streams'] as const;
/** As docs/postgres.md promises. */
const MOST_CONNECTIONS = 9;

const megabytes = (bytes: number) => (bytes / MB).toFixed(2);

/** From the first third of the readings to the last. Medians, since jobs under way hold more at some than at others. */
function growthOf(readings: Reading[], name: keyof typeof GROWTH_BYTES) {
  const third = Math.ceil(readings.length / 3);
  const median = (part: Reading[]) => part.map((reading) => reading[name]).sort((a, b) => a - b)[third >> 1];
  return median(readings.slice(-third)) - median(readings.slice(0, third));
}

/** `before` and `after` were taken at rest, and `readings` under load between them. */
export function leaksIn(before: Reading, readings: Reading[], after: Reading) {
  const leaks: string[] = [];
  for (const name of ['heap', 'external', 'rss', 'childRss'] as const) {
    const [growth, allowed] = [growthOf(readings, name), GROWTH_BYTES[name]];
    if (growth > allowed) leaks.push(`${name} grew by ${megabytes(growth)} MB; ${megabytes(allowed)} is allowed.`);
  }
  for (const name of COUNTS) {
    const [from, to] = [before[name], after[name]];
    if (!(to <= from)) leaks.push(`At rest, ${name} went from ${from} to ${to}.`);
  }
  const connections = Math.max(...[...readings, after].map((reading) => reading.connections));
  if (connections > MOST_CONNECTIONS) leaks.push(`It had ${connections} connections to PostgreSQL.`);
  return leaks;
}

const COLUMNS: Record<string, (reading: Reading) => string | number> = {
  Seconds: ({ seconds }) => Math.round(seconds),
  Jobs: ({ jobs }) => jobs,
  'Heap MB': ({ heap }) => megabytes(heap),
  'External MB': ({ external }) => megabytes(external),
  'RSS MB': ({ rss }) => Math.round(rss / MB),
  Descriptors: ({ descriptors }) => descriptors,
  Pooled: ({ pooled }) => pooled,
  Threads: ({ threads }) => threads,
  Children: ({ children }) => children,
  'Their MB': ({ childRss }) => Math.round(childRss / MB),
  'Temp files': ({ temporaryFiles }) => temporaryFiles,
  Connections: ({ connections }) => connections,
  Streams: ({ streams }) => streams,
};

export const HEADING = `${''.padEnd(16)}  ${Object.keys(COLUMNS).join('  ')}`;

export function rowOf(label: string, reading: Reading) {
  const cells = Object.entries(COLUMNS).map(([title, cell]) => String(cell(reading)).padStart(title.length));
  return [label.padEnd(16), ...cells].join('  ');
}

export function summaryOf(before: Reading, readings: Reading[], after: Reading) {
  const share = (after.cpuMs - before.cpuMs) / (after.seconds - before.seconds) / 10;
  const growth = `heap ${megabytes(growthOf(readings, 'heap'))} MB, RSS ${megabytes(growthOf(readings, 'rss'))} MB`;
  return `${after.jobs} jobs, on ${Math.round(share)}% of a core. Growth after the warm-up: ${growth}.`;
}
