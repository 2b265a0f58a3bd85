import { createRuntime } from '../dist/index.js';
import { scopeOf } from '../dist/memory/rows.js';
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

export default async function recall(bench) {
  const size = bench.scaled(100_000);
  for (const kind of bench.stores.hasPostgres() ? ['sqlite', 'postgres'] : ['sqlite']) {
    const subjects = bench.chosen([kind, `${kind}-hybrid`]);
    if (subjects.length === 0) continue;
    await bench.stores.lend(kind, async (db) => {
      // Without pgvector the built-in comparison is used, and the output says so.
      if (kind === 'postgres') await query(db, 'create extension vector').catch(() => {});
      await inNewProcess(import.meta.url, 'fill', { db, size });
      await compare(
        `Recall 10 of ${size} memories in one scope, and of 100 in the scope beside it`,
        subjects,
        bench.runs,
        (subject) => inNewProcess(import.meta.url, 'search', { subject, db, size }),
      );
      if (subjects.includes(`${kind}-hybrid`)) console.log(await inNewProcess(import.meta.url, 'overlap', { db }));
    });
  }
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
  const random = seeded(1);
  const runtime = await createRuntime({ db, embedding: clustered() });
  for (const [scope, count] of Object.entries({ large: size, small: 100 })) {
    for (let left = count; left > 0; left -= 1000) {
      const memories = Array.from({ length: Math.min(left, 1000) }, () => ({ text: words(random, MEMORY_WORDS) }));
      await runtime.memory(scope).rememberAll(memories);
    }
  }
  await runtime.core.memories.engine();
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

/** What the shortlist costs: how many of the exact search's nearest it finds. */
export async function overlap({ db }) {
  const { memories } = (await createRuntime({ db, embedding: clustered() })).core;
  const shares = { 10: 0, 100: 0 };
  for (const question of questions(COMPARED_QUERIES)) {
    const nearest = async (exact) => [
      ...(await memories.nearest(scopeOf('default', 'large'), question, 100, exact)).keys(),
    ];
    const [exact, found] = [await nearest(true), await nearest(false)];
    for (const top of [10, 100]) {
      const wanted = exact.slice(0, top);
      shares[top] += wanted.filter((number) => found.includes(number)).length / wanted.length / COMPARED_QUERIES;
    }
  }
  return `  With ${await memories.engine()}, it found ${shares[10].toFixed(3)} of the exact search's nearest 10, and ${shares[100].toFixed(3)} of its 100.`;
}
