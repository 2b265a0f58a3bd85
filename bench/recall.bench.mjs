import { createRuntime } from '../dist/index.js';
import { overlapWithExact } from './support/overlap.mjs';
import { inNewProcess } from './support/process.mjs';
import { compare, percentile } from './support/report.mjs';
import { query } from './support/stores.mjs';

const VOCABULARY = 50_000;
const MEMORY_WORDS = 20;
const QUERY_WORDS = 6;
const QUERIES = 100;
/** An exact search of a large scope is slow, so fewer queries are compared with one. */
const COMPARED_QUERIES = 30;
const DIMENSIONS = 384;
/** A vector is noise plus one direction from each of these pools: clusters that overlap, all to one side of the origin. */
const POOLS = [1, 20, 200, 2000];

export default function recall(bench) {
  const size = bench.scaled(100_000);
  const kinds = bench.stores.hasPostgres() ? ['sqlite', 'postgres'] : ['sqlite'];
  const subjects = bench.chosen(kinds.flatMap((kind) => [kind, `${kind}-hybrid`]));
  const kindOf = (subject) => subject.split('-')[0];
  return withStores(bench.stores, [...new Set(subjects.map(kindOf))], async (dbs) => {
    // Filling takes most of the time, so each store is filled once, and both at once.
    await Promise.all(Object.values(dbs).map((db) => inNewProcess(import.meta.url, 'fill', { db, size })));
    const run = (name, subject) => inNewProcess(import.meta.url, name, { subject, db: dbs[kindOf(subject)], size });
    await compare(
      `Recall 10 of ${size} memories in one scope, and of 100 in the scope beside it`,
      subjects,
      bench.runs,
      (subject) => run('search', subject),
    );
    for (const subject of subjects) if (subject.endsWith('hybrid')) console.log(await run('overlap', subject));
  });
}

function withStores(stores, [kind, ...rest], use, dbs = {}) {
  return kind ? stores.lend(kind, (db) => withStores(stores, rest, use, { ...dbs, [kind]: db })) : use(dbs);
}

function seeded(start) {
  let seed = start;
  return () => {
    seed = (seed * 48_271) % 2_147_483_647;
    return seed / 2_147_483_647;
  };
}

/** Zipf's law, and no word is a stop word: the commonest is in most memories, and in a third of the queries. */
function words(random, count) {
  return Array.from({ length: count }, () => `w${Math.floor(VOCABULARY ** random())}`).join(' ');
}

function questions(count) {
  const random = seeded(2);
  return Array.from({ length: count }, (_, index) => `${words(random, QUERY_WORDS)} w${1 + (index % 50)}`);
}

function clustered() {
  const noise = (random) => new Float32Array(DIMENSIONS).map(() => random() + random() - 1);
  const forPools = seeded(3);
  const pools = POOLS.map((length) => Array.from({ length }, () => noise(forPools)));
  const embed = (text) => {
    const random = seeded(1 + Buffer.from(text).reduce((hash, byte) => (hash * 131 + byte) % 2_147_483_629, 0));
    const vector = noise(random);
    for (const pool of pools) {
      const [direction, weight] = [pool[Math.floor(random() * pool.length)], 0.5 + random() / 2];
      for (let index = 0; index < DIMENSIONS; index++) vector[index] += weight * direction[index];
    }
    return vector;
  };
  return (texts) => texts.map(embed);
}

export async function fill({ db, size }) {
  // Without pgvector the built-in comparison is used, and the output says so.
  if (db.includes('://')) await query(db, 'create extension vector').catch(() => {});
  const random = seeded(1);
  const runtime = await createRuntime({ db, embedding: clustered() });
  await runtime.core.memories.engine();
  for (const [scope, count] of Object.entries({ large: size, small: 100 })) {
    for (let left = count; left > 0; left -= 1000) {
      const memories = Array.from({ length: Math.min(left, 1000) }, () => ({ text: words(random, MEMORY_WORDS) }));
      await runtime.memory(scope).rememberAll(memories);
    }
  }
  await runtime.close();
  // Autovacuum does this within a minute, and would otherwise do it during the searches.
  if (db.includes('://')) await query(db, 'vacuum analyze');
}

export async function search({ subject, db, size }) {
  const runtime = await createRuntime({ db, embedding: subject.endsWith('hybrid') ? clustered() : undefined });
  const times = async (scope, count) => {
    const all = [];
    for (const question of questions(1 + QUERIES)) {
      const start = performance.now();
      const found = await runtime.memory(scope).recall(question);
      all.push(performance.now() - start);
      if (count >= 10_000 && found.length !== 10) throw new Error(`Only ${found.length} were recalled.`);
    }
    return all;
  };
  const before = process.cpuUsage();
  const [first, ...large] = await times('large', size);
  const { user, system } = process.cpuUsage(before);
  const [, ...small] = await times('small', 100);
  return {
    'p95 ms': percentile(large, 0.95),
    'p50 ms': percentile(large, 0.5),
    'first ms': first,
    'mean CPU ms in Node': (user + system) / 1000 / (1 + QUERIES),
    'beside, p95 ms': percentile(small, 0.95),
  };
}

export async function overlap({ db }) {
  const runtime = await createRuntime({ db, embedding: clustered() });
  const share = await overlapWithExact(runtime, 'large', questions(COMPARED_QUERIES), 100, 10);
  return `  With ${await runtime.core.memories.engine()}, it found ${share} of the exact search's nearest 10.`;
}
