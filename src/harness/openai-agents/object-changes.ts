// Finds what has changed in an object, as JSON, and makes the same changes to another.
import { EventEmitter } from 'node:events';
import { type ContextChange, isRecord, type Json } from '../adapter.js';

/** How an object looked. Only data is looked into: a client's inner workings are no concern of the agent. */
export interface Picture {
  value: unknown;
  fields?: Map<string, Picture>;
  /** The content of a date or a set, which can change in place. */
  text?: string;
}

class NotData extends Error {}

export function pictureOf(value: unknown, ancestors: readonly unknown[] = []): Picture {
  const entries = ancestors.includes(value) ? undefined : entriesOf(value, ancestors.length === 0);
  if (!entries) return { value, text: textOf(value) };
  const above = [...ancestors, value];
  return { value, fields: new Map(entries.map(([name, field]) => [name, pictureOf(field, above)])) };
}

export function changesSince(before: Picture, now: object): ContextChange[] {
  const picture = pictureOf(now);
  const changes = [...differences(before, picture, [])];
  return changes.length === 0 ? [] : [...changes, ...links(picture, changes)];
}

/** The value at a path, without calling a getter. */
export function read(root: object, path: readonly string[]): unknown {
  const field = (holder: unknown, name: string): unknown =>
    holder instanceof Map ? holder.get(name) : Object.getOwnPropertyDescriptor(Object(holder), name)?.value;
  return path.reduce(field, root);
}

/** A written value is stored as a copy. If it shares an object with another field, a replay must share it again. */
function links(root: Picture, changes: readonly ContextChange[]): ContextChange[] {
  const written = new Set(changes.map(({ path }) => JSON.stringify(path)));
  const homes = new Map<unknown, string[]>();
  const fresh: [Picture, string[]][] = [];
  const found: ContextChange[] = [];
  function visit(picture: Picture, path: string[], isCopy: boolean): void {
    if (Object(picture.value) !== picture.value) return;
    if (!isCopy && written.has(JSON.stringify(path))) return void fresh.push([picture, path]);
    const home = homes.get(picture.value);
    if (home && isCopy) return void found.push({ path, sameAs: home });
    if (!home) homes.set(picture.value, path);
    for (const [name, field] of picture.fields ?? []) visit(field, [...path, name], isCopy);
  }
  visit(root, [], false);
  for (const [picture, path] of fresh) visit(picture, path, true);
  return found;
}

/** With `onRead`, the value is not written: reading the field calls that, until something else is written to it. */
export function write(root: object, { path, value, sameAs }: ContextChange, onRead?: () => never): void {
  let holder = root;
  for (const name of path.slice(0, -1)) {
    const inner = read(holder, [name]);
    const next = typeof inner === 'object' && inner !== null ? inner : {};
    if (next !== inner) put(holder, name, next);
    holder = next;
  }
  const name = String(path.at(-1));
  const shared = sameAs && read(root, sameAs);
  if (sameAs) {
    if (shared !== undefined) put(holder, name, shared);
  } else if (onRead && holder instanceof Map) onRead();
  else if (onRead) {
    const set = (fresh: unknown): void => put(holder, name, fresh);
    Object.defineProperty(holder, name, { get: onRead, set, enumerable: true, configurable: true });
  } else if (value !== undefined) put(holder, name, decode(value));
  else if (holder instanceof Map) holder.delete(name);
  else Reflect.deleteProperty(holder, name);
}

function* differences(before: Picture | undefined, now: Picture, path: string[]): Generator<ContextChange> {
  const same = before !== undefined && Object.is(before.value, now.value);
  if (!same || !before.fields || !now.fields) {
    if (same && !before.fields && !now.fields && before.text === now.text) return;
    // An instance that has gained a connection, say, is no longer looked into.
    if (same && !(now.value instanceof Map) && Boolean(before.fields) !== Boolean(now.fields)) return;
    const value = encoded(now.value);
    yield value === undefined ? { path, lost: true } : { path, value };
    return;
  }
  for (const name of before.fields.keys()) if (!now.fields.has(name)) yield { path: [...path, name] };
  for (const [name, field] of now.fields) yield* differences(before.fields.get(name), field, [...path, name]);
}

/** A getter is not called, and stands for itself. */
function entriesOf(value: unknown, isRoot: boolean): [string, unknown][] | undefined {
  if (value instanceof Map) return [...value.keys()].every((key) => typeof key === 'string') ? [...value] : undefined;
  if (!(isRoot || Array.isArray(value) || isPlain(value) || isDataInstance(value))) return undefined;
  return Object.entries(Object.getOwnPropertyDescriptors(value)).map(([name, field]) => [
    name,
    field.get ?? field.value,
  ]);
}

/** An instance such as a cart, and not a client: its fields hold data and other such instances, and no function. */
function isDataInstance(value: unknown, seen = new Set<unknown>()): boolean {
  if (Object.prototype.toString.call(value) !== '[object Object]' || value instanceof EventEmitter) return false;
  const isData = (field: unknown): boolean => {
    if (typeof field === 'function') return false;
    if (typeof field !== 'object' || field === null || seen.has(field)) return true;
    seen.add(field);
    if (field instanceof Date || field instanceof Uint8Array) return true;
    if (Array.isArray(field) || field instanceof Map || field instanceof Set) return [...field].every(isData);
    return isDataInstance(field, seen);
  };
  return Object.values(Object.getOwnPropertyDescriptors(value)).every(({ get, value }) => isData(get ?? value));
}

function isPlain(value: unknown): value is Record<string, unknown> {
  return isRecord(value) && [Object.prototype, null].includes(Object.getPrototypeOf(value));
}

function textOf(value: unknown): string | undefined {
  if (!(value instanceof Date || value instanceof Set || value instanceof Map)) return undefined;
  return JSON.stringify(encoded(value)) ?? String(Object(value).size);
}

function put(holder: object, name: string, value: unknown): void {
  if (holder instanceof Map) holder.set(name, value);
  else if (Array.isArray(holder) && name === 'length') holder.length = Number(value);
  else Object.defineProperty(holder, name, { value, enumerable: true, writable: true, configurable: true });
}

function encoded(value: unknown): Json | undefined {
  try {
    return encode(value, []);
  } catch (error) {
    if (error instanceof NotData) return undefined;
    throw error;
  }
}

/** What JSON lacks is a list that starts with the name of its kind, so a real list is one too. */
function encode(value: unknown, ancestors: readonly unknown[]): Json {
  if (value === null || typeof value === 'string' || typeof value === 'boolean') return value;
  if (typeof value === 'number') return Number.isFinite(value) ? value : ['number', String(value)];
  if (value === undefined) return ['undefined'];
  if (typeof value === 'bigint') return ['bigint', String(value)];
  if (value instanceof Date) return ['date', String(value.getTime())];
  if (value instanceof Uint8Array)
    return [Buffer.isBuffer(value) ? 'buffer' : 'bytes', Buffer.from(value).toString('base64')];
  if (ancestors.includes(value)) throw new NotData();
  const inner = (item: unknown): Json => encode(item, [...ancestors, value]);
  if (Array.isArray(value)) return ['list', ...Array.from(value, inner)];
  if (value instanceof Set || value instanceof Map)
    return [value instanceof Set ? 'set' : 'map', ...[...value].map(inner)];
  const entries = isPlain(value) && entriesOf(value, false);
  if (!entries) throw new NotData();
  return Object.fromEntries(entries.map(([name, field]) => [name, inner(field)]));
}

function decode(json: Json): unknown {
  if (!Array.isArray(json))
    return isRecord(json)
      ? Object.fromEntries(Object.entries(json).map(([name, field]) => [name, decode(field)]))
      : json;
  const [kind, ...rest] = json;
  const text = String(rest[0]);
  switch (kind) {
    case 'number':
      return Number(text);
    case 'bigint':
      return BigInt(text);
    case 'date':
      return new Date(Number(text));
    case 'buffer':
      return Buffer.from(text, 'base64');
    case 'bytes':
      return new Uint8Array(Buffer.from(text, 'base64'));
    case 'list':
      return rest.map(decode);
    case 'set':
      return new Set(rest.map(decode));
    case 'map':
      return new Map(rest.map(decode) as [unknown, unknown][]);
    default:
      return undefined;
  }
}
