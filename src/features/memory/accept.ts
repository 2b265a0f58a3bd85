import { PerdureError } from '../../kernel/errors.js';
import type { NewMemory, StoredMemory } from '../../memory/api.js';
import { DAY_MS } from '../../memory/rank.js';
import { type MemoryScope, scopeOf } from '../../memory/rows.js';
import type { Parts } from '../../runtime/parts.js';
import { acceptId, acceptText, acceptTime, invalid } from '../accept.js';
import type { TenantScope } from '../operation.js';

export const LONGEST_CHARS = 100_000;
export const MOST_AT_ONCE = 1000;
const HALVINGS_TO_EXPIRY = 10;
const LATEST_TIME = 8.64e15;

export function acceptScope({ core, tenant }: TenantScope, name: string): MemoryScope {
  return scopeOf(tenant, acceptId(core, 'memory scope', name));
}

export function acceptMemories(parts: Parts, given: readonly NewMemory[]): StoredMemory[] {
  if (given.length <= MOST_AT_ONCE) return given.map((memory) => acceptMemory(parts, memory));
  throw new PerdureError('limit_exceeded', `${given.length} memories are over the limit of ${MOST_AT_ONCE} at once.`);
}

export function acceptMemory(parts: Parts, given: NewMemory): StoredMemory {
  const text = acceptText(parts, 'text', given.text);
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
