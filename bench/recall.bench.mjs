import { createRuntime } from '../dist/index.js';
import { inNewProcess } from './support/process.mjs';
import { compare, percentile } from './support/report.mjs';
import { query } from './support/stores.mjs';

const VOCABULARY = 50_000;
const MEMORY_WORDS = 20;
const QUERY_WORDS = 6;
const QUERIES = 100;
const DIMENSIONS = 384;

export default function recall(bench) {
  const size = bench.scaled(100_000);
  const kinds = bench.stores.hasPostgres() ? ['sqlite', 'postgres'] : ['sqlite'];
  const subjects = bench.chosen([...kinds, ...kinds.map((kind) => `${kind}-hybrid`)]);
  return compare(
    `Recall 10 of ${size} memories in one scope, and of 100 in the scope beside it`,
    subjects,
    bench.runs,
    (subject) =>
      bench.stores.lend(subject.split('-')[0], async (db) => {
        if (subject === 'postgres-hybrid') await query(db, 'create extension vector').catch(() => {});
        return inNewProcess(import.meta.url, 'search', { subject, db, size });
      }),
  );
}

export async function search({ subject, db, size }) {
  let seed = 1;
  const random = () => {
    seed = (seed * 48_271) % 2_147_483_647;
    return seed / 2_147_483_647;
  };
  // Zipf's law, and no word is a stop word: the commonest is in most memories, and in a third of the queries.
  const words = (count) => Array.from({ length: count }, () => `w${Math.floor(VOCABULARY ** random())}`).join(' ');
  const embed = (texts) => texts.map(() => Array.from({ length: DIMENSIONS }, () => random() - 0.5));
  const runtime = await createRuntime({ db, embedding: subject.endsWith('hybrid') ? embed : undefined });
  const times = async (scope, count) => {
    const memory = runtime.memory(scope);
    for (let left = count; left > 0; left -= 1000)
      await memory.rememberAll(Array.from({ length: Math.min(left, 1000) }, () => ({ text: words(MEMORY_WORDS) })));
    // Autovacuum does this within a minute.
    if (db.includes('://')) await query(db, 'analyze');
    const all = [];
    for (let asked = 0; asked <= QUERIES; asked++) {
      const start = performance.now();
      const found = await memory.recall(`${words(QUERY_WORDS)} w${1 + (asked % 50)}`);
      if (asked > 0) all.push(performance.now() - start);
      if (count >= 10_000 && found.length !== 10) throw new Error(`Only ${found.length} were recalled.`);
    }
    return all;
  };
  const large = await times('large', size);
  const small = await times('small', 100);
  if (subject.endsWith('hybrid')) console.log(`  (${subject} used ${await runtime.core.memories.engine()})`);
  return {
    'p95 ms': percentile(large, 0.95),
    'p50 ms': percentile(large, 0.5),
    'beside, p95 ms': percentile(small, 0.95),
  };
}
