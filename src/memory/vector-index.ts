import { createHash } from 'node:crypto';
import type { Sql } from '../store/database.js';
import type { Embedding } from './embedder.js';
import { eachEstimate, type Placed, sketchOf, unitOf } from './sketch.js';

// The index is ordinary rows of one scope. HNSW would be one graph that all scopes share, and would need an extension.

/** A block is sketched once its last number has been given out, so most writes cost nothing here. */
const BLOCK = 1024;
const CACHE_BYTES = 128 * 1024 * 1024;

/** The memories worth comparing with a query: these, and all that are numbered `from` or later. */
export interface Shortlist {
  numbers: number[];
  from: number;
}

type Sketch = { block: number; digest: string; sketch: Uint8Array };

/** Sketches afresh the full blocks that hold `changed`, so that no trace stays of a vector that has gone. */
export async function updateSketches(sql: Sql, scope: string, changed: number[], latest: number): Promise<void> {
  for (const block of new Set(changed.map((number) => Math.floor(number / BLOCK)))) {
    const [first, last] = [block * BLOCK, (block + 1) * BLOCK - 1];
    if (last > latest) continue;
    const vectors = await sql.all<Placed & { model: string }>(
      `select number - ? as place, model, embedding from perdure.memory_vectors
       where scope = ? and number between ? and ? order by number`,
      [first, scope, first, last],
    );
    const rows = [...new Set(vectors.map(({ model }) => model))].map((model) => {
      const sketch = sketchOf(vectors.filter((vector) => vector.model === model));
      return { scope, block, model, digest: createHash('sha256').update(sketch).digest('base64url'), sketch };
    });
    await sql.all('delete from perdure.memory_sketches where scope = ? and block = ?', [scope, block]);
    await sql.insert('memory_sketches', rows);
  }
}

/** Searches sketches. It keeps those of the scopes last searched, and checks them against the store each time. */
export class Sketches {
  readonly #sql: Sql;
  /** By scope, with the last used at the end. */
  readonly #cache = new Map<string, Sketch[]>();

  constructor(sql: Sql) {
    this.#sql = sql;
  }

  /** The `count` that seem nearest to `query`, and those that have no sketch yet. */
  async shortlist(scope: string, query: Embedding, count: number): Promise<Shortlist> {
    const sketches = await this.#read(scope, query.model);
    const unit = unitOf(query.bytes);
    let best: { number: number; distance: number }[] = [];
    let bar = Number.POSITIVE_INFINITY;
    for (const { block, sketch } of sketches) {
      eachEstimate(sketch, unit, (place, distance) => {
        if (distance < bar) best.push({ number: block * BLOCK + place, distance });
      });
      if (best.length < 2 * count && block !== sketches.at(-1)?.block) continue;
      best = best.sort((a, b) => a.distance - b.distance || b.number - a.number).slice(0, count);
      bar = best[count - 1]?.distance ?? bar;
    }
    return { numbers: best.map(({ number }) => number), from: ((sketches[0]?.block ?? -1) + 1) * BLOCK };
  }

  drop(scope: string): void {
    this.#cache.delete(scope);
  }

  /** The latest first. */
  async #read(scope: string, model: string): Promise<Sketch[]> {
    const where = 'from perdure.memory_sketches where scope = ? and model = ?';
    const stored = await this.#sql.all<{ block: number; digest: string }>(`select block, digest ${where}`, [
      scope,
      model,
    ]);
    const stale = new Map(stored.map(({ block, digest }) => [block, digest]));
    const kept = (this.#cache.get(scope) ?? []).filter(({ block, digest }) => stale.get(block) === digest);
    for (const { block } of kept) stale.delete(block);
    const query = `select block, digest, sketch ${where} and block in (?)`;
    const fresh =
      stale.size > 0 ? await this.#sql.all<Sketch>(query, [scope, model, [...stale.keys()].map(String)]) : [];
    const sketches = [...kept, ...fresh].sort((a, b) => b.block - a.block);
    this.drop(scope);
    if (fresh.length > 0) this.#makeRoom(bytesOf(sketches));
    if (sketches.length > 0) this.#cache.set(scope, sketches);
    return sketches;
  }

  #makeRoom(bytes: number): void {
    let total = bytes + bytesOf([...this.#cache.values()].flat());
    for (const [scope, sketches] of this.#cache) {
      if (total <= CACHE_BYTES) return;
      total -= bytesOf(sketches);
      this.drop(scope);
    }
  }
}

function bytesOf(sketches: readonly Sketch[]): number {
  return sketches.reduce((sum, { sketch }) => sum + sketch.length, 0);
}
