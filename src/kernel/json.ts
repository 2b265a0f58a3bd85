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
  return typeof value === 'object' && value !== null ? new Copy(maxDepth).of(value) : primitive(value);
}

function primitive(value: unknown): Json | undefined {
  if (typeof value === 'string' || typeof value === 'boolean' || value === null) return value;
  if (typeof value === 'number') return Number.isFinite(value) ? value + 0 : null;
  return typeof value === 'bigint' ? value.toString() : undefined;
}

class Copy {
  readonly #maxDepth: number;
  readonly #ancestors: object[] = [];
  readonly #path: (string | number)[] = [];

  constructor(maxDepth: number) {
    this.#maxDepth = maxDepth;
  }

  of(item: unknown): Json | undefined {
    if (typeof item !== 'object' || item === null) return primitive(item);
    const ancestors = this.#ancestors;
    if (ancestors.includes(item)) {
      const path = this.#path.join('.');
      throw new PerdureError('not_serializable', `The value has a cycle at "${path}", so it is not JSON.`);
    }
    if (ancestors.length >= this.#maxDepth) {
      throw new PerdureError(
        'limit_exceeded',
        `The value is nested deeper than the limit of ${this.#maxDepth} levels.`,
      );
    }
    ancestors.push(item);
    const copied = this.#object(item);
    ancestors.pop();
    return copied;
  }

  #field(name: string | number, item: unknown): Json | undefined {
    if (typeof item !== 'object') return primitive(item);
    this.#path.push(name);
    const copied = this.of(item);
    this.#path.pop();
    return copied;
  }

  #object(item: object): Json | undefined {
    if (Object.getPrototypeOf(item) !== Object.prototype) {
      if (Array.isArray(item) || item instanceof Set || item instanceof Map)
        return Array.from<unknown, Json>(item, (element, index) => this.#field(index, element) ?? null);
      if (item instanceof Uint8Array) return Buffer.from(item.buffer, item.byteOffset, item.length).toString('base64');
      if (item instanceof ArrayBuffer) return Buffer.from(item).toString('base64');
    }
    if ('toJSON' in item && typeof item.toJSON === 'function') return this.of(item.toJSON());
    if (item instanceof Error) return { name: item.name, message: item.message };
    const fields: Record<string, Json> = {};
    for (const name of Object.keys(item)) {
      const value = this.#field(name, Reflect.get(item, name));
      if (value === undefined) continue;
      // Assigning this name would set the prototype instead.
      if (name === '__proto__')
        Object.defineProperty(fields, name, { value, enumerable: true, writable: true, configurable: true });
      else fields[name] = value;
    }
    return fields;
  }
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

/** Whether two JSON values are equal, whatever the order of their keys. */
export function sameJson(a: unknown, b: unknown): boolean {
  if (a === b) return true;
  if (Array.isArray(a))
    return Array.isArray(b) && a.length === b.length && a.every((item, at) => sameJson(item, b[at]));
  if (!isRecord(a) || !isRecord(b)) return false;
  const names = Object.keys(a);
  return (
    names.every((name) => Object.hasOwn(b, name) && sameJson(a[name], b[name])) &&
    names.length === Object.keys(b).length
  );
}

/** A string as it is, and any other value as JSON. */
export function asText(value: unknown): string {
  return typeof value === 'string' ? value : JSON.stringify(value ?? null);
}
