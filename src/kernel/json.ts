import { PerdureError } from './errors.js';

export type Json = null | boolean | number | string | Json[] | { [key: string]: Json };

/** The type that a value has after it is stored and read back. */
export type Stored<T> = unknown extends T
  ? T
  : // biome-ignore lint/suspicious/noConfusingVoidType: a step that returns nothing is inferred as void
    T extends Json | undefined | void
    ? T
    : T extends bigint | Uint8Array | ArrayBuffer
      ? string
      : T extends { toJSON(): infer Form }
        ? Stored<Form>
        : T extends Error
          ? { name: string; message: string }
          : T extends ReadonlyMap<infer Key, infer Value>
            ? [Stored<Key>, Stored<Value>][]
            : T extends ReadonlySet<infer Item>
              ? Stored<Item>[]
              : T extends symbol | ((...args: never[]) => unknown)
                ? undefined
                : { -readonly [Key in keyof T]: Stored<T[Key]> };

// Deep enough for any real value, and far short of the call stack.
const DEEPEST = 1000;

/**
 * Copies a value into plain JSON. Dates become ISO text, big integers decimal text, bytes base64, and maps and sets
 * arrays. A cycle is an error, and so is nesting deeper than `maxDepth`.
 */
export function toJson(value: unknown, maxDepth: number = DEEPEST): Json | undefined {
  const ancestors: object[] = [];
  const path: (string | number)[] = [];

  function copy(item: unknown): Json | undefined {
    if (typeof item === 'string' || typeof item === 'boolean') return item;
    if (typeof item === 'number') return Number.isFinite(item) ? item + 0 : null;
    if (typeof item === 'bigint') return item.toString();
    if (typeof item !== 'object') return undefined;
    if (item === null) return null;
    if (ancestors.includes(item)) {
      throw new PerdureError('not_serializable', `The value has a cycle at "${path.join('.')}", so it is not JSON.`);
    }
    if (ancestors.length >= maxDepth) {
      throw new PerdureError('limit_exceeded', `The value is nested deeper than the limit of ${maxDepth} levels.`);
    }
    ancestors.push(item);
    const copied = copyObject(item);
    ancestors.pop();
    return copied;
  }

  function copyField(name: string | number, item: unknown): Json | undefined {
    path.push(name);
    const copied = copy(item);
    path.pop();
    return copied;
  }

  function copyObject(item: object): Json | undefined {
    if (Array.isArray(item) || item instanceof Set || item instanceof Map) {
      return Array.from<unknown, Json>(item, (element, index) => copyField(index, element) ?? null);
    }
    if (item instanceof Uint8Array) return Buffer.from(item.buffer, item.byteOffset, item.length).toString('base64');
    if (item instanceof ArrayBuffer) return Buffer.from(item).toString('base64');
    if ('toJSON' in item && typeof item.toJSON === 'function') return copy(item.toJSON());
    if (item instanceof Error) return { name: item.name, message: item.message };
    const fields: Record<string, Json> = {};
    for (const name of Object.keys(item)) {
      const value = copyField(name, Reflect.get(item, name));
      if (value === undefined) continue;
      // Assigning this name would set the prototype instead.
      if (name === '__proto__')
        Object.defineProperty(fields, name, { value, enumerable: true, writable: true, configurable: true });
      else fields[name] = value;
    }
    return fields;
  }

  return copy(value);
}

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** JSON text with sorted keys, equal for equal values. */
export function canonical(value: unknown): string {
  const sorted = (_key: string, item: unknown): unknown =>
    isRecord(item) ? Object.fromEntries(Object.entries(item).sort(([a], [b]) => (a < b ? -1 : 1))) : item;
  return JSON.stringify(value ?? null, sorted);
}

/** A string as it is, and any other value as JSON. */
export function asText(value: unknown): string {
  return typeof value === 'string' ? value : JSON.stringify(value ?? null);
}
