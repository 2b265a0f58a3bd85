import { BaseMessage } from '@langchain/core/messages';
import { MemorySaver } from '@langchain/langgraph-checkpoint';
import type { Json } from '../adapter.js';

const { serde } = new MemorySaver();

/** Messages and other LangChain objects as JSON, in the form that checkpoints use. */
export async function dump(value: unknown): Promise<Json> {
  const [, bytes] = await serde.dumpsTyped({ value });
  return JSON.parse(Buffer.from(bytes).toString()).value;
}

export function load<Value>(json: unknown): Promise<Value> {
  return serde.loadsTyped('json', JSON.stringify(json));
}

/** Whether `load` would give back from `dump` a value that works as this one does. */
export function isStorable(value: unknown, outer: readonly unknown[] = []): boolean {
  if (typeof value !== 'object' || value === null) return !['function', 'symbol', 'bigint'].includes(typeof value);
  if (outer.includes(value)) return false;
  if (BaseMessage.isInstance(value) || value instanceof Uint8Array || value instanceof RegExp) return true;
  const fits = (item: unknown): boolean => isStorable(item, [...outer, value]);
  if (Array.isArray(value) || value instanceof Set || value instanceof Map) return [...value].every(fits);
  return [Object.prototype, null].includes(Object.getPrototypeOf(value)) && Object.values(value).every(fits);
}
