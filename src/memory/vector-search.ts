import { createRequire } from 'node:module';
import type { Database } from '../store/database.js';
import type { Embedding } from './embedder.js';
import type { Scores } from './text-index.js';

// Every search is exact, and over one scope. An approximate index would be one graph that all scopes share.

export type VectorEngine = 'sqlite-vec' | 'pgvector' | 'built-in';

const PAGE = 2000;

const DISTANCE = {
  'sqlite-vec': 'vec_distance_cosine(vec_int8(embedding), vec_int8(?))',
  pgvector: 'searchable <=> (select perdure.memory_vector(?))',
};

// A generated column follows the bytes by itself, and a copy of the store leaves it out.
const PGVECTOR = `
  select pg_advisory_xact_lock(hashtext('perdure.memory_vector'));
  create or replace function perdure.memory_vector(bytes bytea) returns vector language sql immutable strict as
    'select array(select (get_byte(bytes, i) + 128) % 256 - 128 from generate_series(0, length(bytes) - 1) i)::vector';
  alter table perdure.memory_vectors add column if not exists searchable vector
    generated always as (perdure.memory_vector(embedding)) stored`;

/** Readies the database's vector extension, if it has one. */
export async function chooseEngine(database: Database): Promise<VectorEngine> {
  if (database.dialect.name === 'sqlite') {
    const path = sqliteVecPath();
    if (path === undefined || !database.loadExtension) return 'built-in';
    database.loadExtension(path);
    return 'sqlite-vec';
  }
  const [found] = await database.all<{ installed: number; ready: number }>(
    `select to_regtype('vector') is not null as installed, exists (select 1 from pg_attribute
     where attrelid = 'perdure.memory_vectors'::regclass and attname = 'searchable') as ready`,
  );
  if (!found?.installed) return 'built-in';
  if (!found.ready) await database.script(PGVECTOR);
  return 'pgvector';
}

function sqliteVecPath(): string | undefined {
  try {
    return createRequire(import.meta.url)('sqlite-vec').getLoadablePath();
  } catch {
    return undefined; // It is not installed, or has no build for this platform.
  }
}

/** The cosines of the `limit` memories nearest to `query`, leaving out those that have nothing in common with it. */
export async function nearest(
  database: Database,
  engine: VectorEngine,
  scope: string,
  query: Embedding,
  limit: number,
): Promise<Scores> {
  const rows =
    engine === 'built-in'
      ? await scan(database, scope, query, limit)
      : await database.all<Near>(
          `select number, ${DISTANCE[engine]} as distance from perdure.memory_vectors
           where scope = ? and number between ? and ? and model = ? order by distance nulls last, number desc limit ?`,
          // The range makes a plan that PostgreSQL keeps use the index, even where one scope fills most of the table.
          [query.bytes, scope, 1, Number.MAX_SAFE_INTEGER, query.model, limit],
        );
  return new Map(
    rows.flatMap(({ number, distance }) => (distance !== null && distance < 1 ? [[number, 1 - distance]] : [])),
  );
}

/** A vector of zeros has no distance to anything. */
type Near = { number: number; distance: number | null };

async function scan(database: Database, scope: string, { model, bytes }: Embedding, limit: number): Promise<Near[]> {
  let best: { number: number; distance: number }[] = [];
  for (let after: number | undefined = 0; after !== undefined; ) {
    const rows: { number: number; embedding: Uint8Array }[] = await database.all(
      'select number, embedding from perdure.memory_vectors where scope = ? and number > ? and model = ? order by number limit ?',
      [scope, after, model, PAGE],
    );
    best = [...best, ...rows.map(({ number, embedding }) => ({ number, distance: 1 - cosine(bytes, embedding) }))]
      .sort((a, b) => a.distance - b.distance || b.number - a.number)
      .slice(0, limit);
    after = rows[PAGE - 1]?.number;
  }
  return best;
}

function cosine(first: Uint8Array, second: Uint8Array): number {
  let product = 0;
  let firstSquares = 0;
  let secondSquares = 0;
  for (let index = 0; index < first.length; index++) {
    const a = ((first[index] ?? 0) << 24) >> 24;
    const b = ((second[index] ?? 0) << 24) >> 24;
    product += a * b;
    firstSquares += a * a;
    secondSquares += b * b;
  }
  return product && product / Math.sqrt(firstSquares * secondSquares);
}
