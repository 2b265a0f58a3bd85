import { PerdureError } from '../kernel/errors.js';
import { isRecord } from '../kernel/json.js';
import { didYouMean } from '../kernel/suggest.js';
import type { Memory, NewMemory, Recalled, RecallOptions, StoredMemory } from '../memory/api.js';
import { DAY_MS } from '../memory/rank.js';
import { type MemoryScope, scopeOf } from '../memory/rows.js';
import { acceptCount, acceptId, acceptOptions, acceptText, acceptTime, invalid } from './accept.js';
import type { Page, PageOptions } from './api.js';
import { paged } from './paging.js';
import type { Parts } from './parts.js';

const LONGEST_CHARS = 100_000;
const MOST_AT_ONCE = 1000;
const HALVINGS_TO_EXPIRY = 10;
const LATEST_TIME = 8.64e15;
const FIELDS: readonly (keyof NewMemory)[] = ['id', 'text', 'time', 'importance', 'topic', 'expiresAt', 'halfLifeDays'];

/** Checks what callers give to one scope of long-term memory. */
export class LocalMemory implements Memory {
  readonly #parts: Parts;
  readonly #scope: MemoryScope;

  constructor(parts: Parts, tenant: string, scope: string) {
    this.#parts = parts;
    this.#scope = scopeOf(tenant, acceptId(parts, 'memory scope', scope));
  }

  async remember(given: NewMemory): Promise<{ id: string }> {
    const memory = acceptMemory(this.#parts, given);
    await this.#parts.memories.remember(this.#scope, [memory]);
    return { id: memory.id };
  }

  async rememberOnce(given: NewMemory): Promise<{ id: string }> {
    return { id: await this.#parts.memories.rememberOnce(this.#scope, acceptMemory(this.#parts, given)) };
  }

  async rememberAll(given: readonly NewMemory[]): Promise<{ ids: string[] }> {
    if (!Array.isArray(given)) throw invalid('Give a list of memories.');
    if (given.length > MOST_AT_ONCE)
      throw new PerdureError(
        'limit_exceeded',
        `${given.length} memories are over the limit of ${MOST_AT_ONCE} at once.`,
      );
    const memories = given.map((memory) => acceptMemory(this.#parts, memory));
    if (memories.length > 0) await this.#parts.memories.remember(this.#scope, memories);
    return { ids: memories.map(({ id }) => id) };
  }

  async recall(query: string, options: RecallOptions = {}): Promise<Recalled[]> {
    acceptOptions('recall', options, ['limit', 'tokens']);
    const { limit = 10, tokens = Number.MAX_SAFE_INTEGER } = options;
    if (typeof query !== 'string') throw invalid('The query must be text.');
    const most = { limit: acceptCount('limit', limit, 1, MOST_AT_ONCE), tokens: acceptCount('tokens', tokens, 1) };
    return this.#parts.memories.recall(this.#scope, this.#parts.secrets.scrubText(query).slice(0, LONGEST_CHARS), most);
  }

  async forget(id: string): Promise<boolean> {
    return (await this.#parts.memories.erase(this.#scope, acceptId(this.#parts, 'memory id', id))) > 0;
  }

  forgetAll(): Promise<number> {
    return this.#parts.memories.erase(this.#scope);
  }

  async list(options: PageOptions = {}): Promise<Page<StoredMemory>> {
    acceptOptions('list', options, ['limit', 'cursor']);
    const { items, next } = await paged(
      options,
      (limit, after) => this.#parts.memories.list(this.#scope, limit, after?.[0]),
      ([number]) => [number, 'memory'],
    );
    return { items: items.map(([, memory]) => memory), next };
  }

  async refresh(): Promise<{ expired: number; embedded: number }> {
    const { memories } = this.#parts;
    return { expired: await memories.expire(this.#scope), embedded: await memories.embedMissing(this.#scope) };
  }
}

function acceptMemory(parts: Parts, given: NewMemory): StoredMemory {
  const stray = Object.keys(isRecord(given) ? given : {}).find((field) => !FIELDS.some((known) => known === field));
  if (stray !== undefined) throw invalid(`A memory has no "${stray}".${didYouMean(stray, FIELDS)}`);
  const text = acceptText(parts, 'text', given?.text);
  if (!text?.trim()) throw invalid('A memory needs a "text" that is not empty.');
  if (text.length > LONGEST_CHARS) {
    const message = `The memory has ${text.length} characters, over the limit of ${LONGEST_CHARS}. Split it.`;
    throw new PerdureError('limit_exceeded', message);
  }
  const { id = `m-${parts.clock.token()}`, importance = 0.5, topic, halfLifeDays } = given;
  if (!(typeof importance === 'number' && importance >= 0 && importance <= 1))
    throw invalid(`"importance" is ${importance}, but must be a number from 0 to 1.`);
  if (halfLifeDays !== undefined && !(Number.isFinite(halfLifeDays) && halfLifeDays > 0))
    throw invalid(`"halfLifeDays" is ${halfLifeDays}, but must be a number above 0.`);
  const time = acceptTime('time', given.time ?? undefined) ?? Math.floor(parts.clock.now());
  const end = Math.min(
    acceptTime('expiresAt', given.expiresAt ?? undefined) ?? LATEST_TIME,
    halfLifeDays ? Math.ceil(time + HALVINGS_TO_EXPIRY * halfLifeDays * DAY_MS) : LATEST_TIME,
  );
  return {
    id: acceptId(parts, 'memory id', id),
    text,
    time,
    importance,
    topic: topic === undefined ? undefined : acceptId(parts, 'topic', topic),
    expiresAt: end < LATEST_TIME ? end : undefined,
    halfLifeDays,
  };
}
