import type { Value } from '../database.js';

/** A column of values as one parameter. */
export interface ArrayParameter {
  type: 'text' | 'bytea' | 'bigint' | 'float8';
  value: string | Uint8Array;
}

const ELEMENT_OIDS = { text: 25, bytea: 17 };
const HEADER_BYTES = 20;

/** Undefined if every value is null, so that there is no type to go by. */
export function arrayOf(values: readonly Value[]): ArrayParameter | undefined {
  const sample = values.find((value) => value !== null);
  if (sample === undefined) return undefined;
  if (typeof sample !== 'number') {
    const type = typeof sample === 'string' ? 'text' : 'bytea';
    return { type, value: binaryArray(values, type) };
  }
  const whole = values.every((value) => value === null || Number.isSafeInteger(value));
  return { type: whole ? 'bigint' : 'float8', value: numberArray(values) };
}

export function numberArray(values: readonly Value[]): string {
  return `{${values.includes(null) ? values.map((value) => value ?? 'null') : values}}`;
}

/** In the text form, every quote of every event would be escaped here and unescaped there. */
function binaryArray(values: readonly Value[], type: keyof typeof ELEMENT_OIDS): Uint8Array {
  const elements = values.map((value) => (typeof value === 'number' ? String(value) : value));
  let size = HEADER_BYTES;
  for (const element of elements) size += 4 + (element === null ? 0 : Buffer.byteLength(element));
  const array = Buffer.allocUnsafe(size);
  let offset = 0;
  // Dimensions, whether there are nulls, the elements' type, the length and the first index.
  for (const word of [1, Number(elements.includes(null)), ELEMENT_OIDS[type], elements.length, 1])
    offset = array.writeInt32BE(word, offset);
  for (const element of elements) {
    const start = offset + 4;
    const length = typeof element === 'string' ? array.write(element, start) : (element?.length ?? -1);
    if (element instanceof Uint8Array) array.set(element, start);
    array.writeInt32BE(length, offset);
    offset = start + Math.max(0, length);
  }
  return array;
}
