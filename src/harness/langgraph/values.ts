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
