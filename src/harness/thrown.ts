// A framework's own code tells errors apart by class and status, so those are logged beside a failure, for its replay.
import { isRecord, type Json, toJson } from '../kernel/json.js';

export type ErrorClass = abstract new (...args: never[]) => Error;

export type Thrown = {
  /** The error's class, and then those that it extends. */
  classes: string[];
  name: string;
  /** Only a model's error has it. A tool's is the message of its failure, which guardrails have seen. */
  message?: string;
  fields: { [name: string]: Json };
  /** The shared symbols by which a library knows its errors across copies of itself. */
  brands?: string[];
  cause?: Thrown;
  /** What another language's process has said of its own exception. */
  foreign?: Json;
};

/** Any other text could be a key or a customer's data. */
const WORDS = /^(code|type|status|statusText|reason|param|syscall|lc_error_code)$/;
const NESTED = /^(error|response)$/;
const LONGEST_WORD = 100;
const MOST_FIELDS = 32;
const MOST_CAUSES = 3;

/** The classes that this process has seen thrown, by their line of descent. */
const seen = new Map<string, object>(
  [Error, TypeError, RangeError, SyntaxError].map(({ prototype }) => [classesOf(prototype).join(), prototype]),
);

/** `words` cleans a message that is to be kept. */
export function describeThrown(error: Error, words?: (message: string) => string, depth = 0): Thrown {
  const prototype: object = Object.getPrototypeOf(error);
  const classes = classesOf(prototype);
  // Its accessors work only on an object that its constructor made.
  if (!(error instanceof DOMException)) seen.set(classes.join(), prototype);
  const brands = Object.getOwnPropertySymbols(error).flatMap((symbol) =>
    Reflect.get(error, symbol) === true ? (Symbol.keyFor(symbol) ?? []) : [],
  );
  const { name, message, cause } = error;
  return {
    classes,
    name,
    fields: fieldsOf(error, true),
    ...(words && { message: words(message) }),
    ...(brands.length > 0 && { brands }),
    ...(cause instanceof Error && depth < MOST_CAUSES && { cause: describeThrown(cause, words, depth + 1) }),
    ...('foreign' in error && { foreign: toJson(error.foreign) }),
  };
}

/** An error like the one that was thrown: of its class if that is listed or was seen, or else of the nearest that is. */
export function reviveThrown(thrown: Thrown, message: string, known: readonly ErrorClass[]): Error {
  const { classes, name, fields, brands = [], cause, foreign } = thrown;
  const error = new Error(thrown.message ?? message, cause && { cause: reviveThrown(cause, message, known) });
  const listed = new Map(known.map(({ prototype }) => [classesOf(prototype).join(), prototype]));
  const lines = classes.map((_, from) => classes.slice(from).join());
  const prototype = lines.map((line) => listed.get(line) ?? seen.get(line)).find(Boolean);
  if (prototype) Object.setPrototypeOf(error, prototype);
  const marks = brands.map((brand): [symbol, boolean] => [Symbol.for(brand), true]);
  // Defined, not assigned, since the class may have a getter of that name.
  for (const [key, value] of [...Object.entries({ ...fields, name, ...(foreign && { foreign }) }), ...marks])
    Object.defineProperty(error, key, { value, enumerable: key !== 'name', writable: true, configurable: true });
  return error;
}

/** The names of a prototype's class, and then of those that it extends. */
export function classesOf(prototype: object | null): string[] {
  if (prototype === null || prototype === Object.prototype) return [];
  return [prototype.constructor?.name, ...classesOf(Object.getPrototypeOf(prototype))];
}

function fieldsOf(value: object, nests: boolean): Thrown['fields'] {
  const fields = Object.entries(value).flatMap(([name, field]): [string, Json][] => {
    if (typeof field === 'boolean' || Number.isFinite(field)) return [[name, field]];
    if (typeof field === 'string') return WORDS.test(name) && field.length <= LONGEST_WORD ? [[name, field]] : [];
    return nests && NESTED.test(name) && isRecord(field) ? [[name, fieldsOf(field, false)]] : [];
  });
  return Object.fromEntries(fields.slice(0, MOST_FIELDS));
}
