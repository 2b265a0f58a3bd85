import { isRecord } from '../kernel/json.js';
import { unicodePattern } from './schema-pattern.js';

type Node = Record<string, unknown>;

const TYPES = ['object', 'array', 'string', 'number', 'integer', 'boolean', 'null'];
const LIMIT = /^(m(in|ax)(imum|Length|Items|Properties)|exclusiveM(in|ax)imum)$/;
// POSIX and nested classes, Python's `{,3}`, and a pattern that still has its slashes.
const OTHER_DIALECT = /\[:|&&|\]\]|\{,|^\/\^/;
// A repeated group can take JavaScript exponential time where the owner's engine takes none, and stall every session.
const REPEATED_GROUP = /\)[*+{]/;

/**
 * A schema that accepts whatever the owner of `document` may accept. It is built from the keywords that every validator
 * reads alike, so anything unknown or malformed is simply absent. `not` and `if` are left out because they would turn
 * a looser schema into a stricter one.
 */
export function loosen(document: Node): Node {
  return new Loosener(document).schema();
}

class Loosener {
  readonly #document: Node;
  readonly #defs: unknown[] = [];
  /** Where in `#defs` each target is: as a whole value, and as one part of an `allOf`. */
  readonly #places = { whole: new Map<unknown, number>(), part: new Map<unknown, number>() };
  #named: Map<unknown, Node> | undefined;

  constructor(document: Node) {
    this.#document = document;
  }

  schema(): Node {
    const root = this.#node(this.#document, this.#document, false);
    return { ...root, $defs: { ...this.#defs } };
  }

  #any(given: unknown, base: Node, isPart = false): Node | boolean {
    return isRecord(given) ? this.#node(given, base, isPart) : given !== false;
  }

  #node(given: Node, outerBase: Node, isPart: boolean): Node {
    const base = typeof given.$id === 'string' ? given : outerBase;
    const { allOf, anyOf, oneOf, $ref } = given;
    const sharesFields = isPart || Array.isArray(allOf);
    const node = { ...plainKeywords(given), ...this.#fields(given, base, sharesFields), ...this.#items(given, base) };
    const parts = Array.isArray(allOf) ? allOf.map((each) => this.#any(each, base, true)) : [];
    // Forms often overlap, and their owner tells them apart by a discriminator, or takes the first that fits.
    for (const forms of [anyOf, oneOf]) {
      if (!Array.isArray(forms) || forms.length === 0) continue;
      const loose = forms.map((each) => this.#any(each, base, sharesFields || isRecord(given.properties)));
      if (node.anyOf) parts.push({ anyOf: loose });
      else node.anyOf = loose;
    }
    if (parts.length > 0) node.allOf = parts;
    if (typeof $ref === 'string') node.$ref = this.#refer($ref, base, sharesFields);
    return node;
  }

  #fields({ properties, patternProperties, additionalProperties }: Node, base: Node, sharesFields: boolean): Node {
    const node: Node = {};
    if (isRecord(properties)) {
      const fields = Object.entries(properties).map(([name, field]) => [name, this.#any(field, base)]);
      node.properties = Object.fromEntries(fields);
    }
    // Read to the letter, a closed part of an `allOf` refuses the fields of the other parts, which no author means.
    if (additionalProperties !== undefined && patternProperties === undefined && !sharesFields)
      node.additionalProperties = this.#any(additionalProperties, base);
    return node;
  }

  #items({ prefixItems, items, additionalItems }: Node, base: Node): Node {
    const [first, rest] = Array.isArray(items) ? [items, additionalItems] : [prefixItems, items];
    const node: Node = {};
    if (Array.isArray(first)) node.prefixItems = first.map((each) => this.#any(each, base));
    if (rest !== undefined) node.items = this.#any(rest, base);
    return node;
  }

  /** Undefined for a reference that leads nowhere, so that any value fits. */
  #refer(reference: string, base: Node, isPart: boolean): string | undefined {
    const found = this.#find(reference, base);
    if (!found) return undefined;
    const places = this.#places[isPart ? 'part' : 'whole'];
    let place = places.get(found.target);
    if (place === undefined) {
      place = this.#defs.push(true) - 1;
      places.set(found.target, place);
      this.#defs[place] = this.#any(found.target, found.base, isPart);
    }
    return `#/$defs/${place}`;
  }

  #find(reference: string, near: Node): { target: unknown; base: Node } | undefined {
    const [address, fragment = ''] = reference.split('#');
    for (const base of address ? [this.#byName(address)] : [near, this.#document]) {
      if (!base) continue;
      const target = /^[^/]/.test(fragment) ? this.#byName(`#${fragment}`) : pointedAt(base, fragment);
      if (target !== undefined) return { target, base };
    }
    return undefined;
  }

  #byName(name: string): Node | undefined {
    this.#named ??= namesIn(this.#document, new Map());
    return this.#named.get(name);
  }
}

/** The keywords that hold no schema. `format` is not one: the standard makes it a note, and owners read it as they like. */
function plainKeywords(given: Node): Node {
  const { type, required, pattern, multipleOf } = given;
  const limits = Object.entries(given).filter(([keyword, value]) => LIMIT.test(keyword) && typeof value === 'number');
  const node: Node = Object.fromEntries(limits);
  const types = [type].flat();
  if (types.length > 0 && types.every((each) => TYPES.includes(String(each)) && each !== null)) node.type = type;
  if (Array.isArray(given.enum) && given.enum.length > 0) node.enum = given.enum;
  if ('const' in given) node.const = given.const;
  if (Array.isArray(required)) node.required = required.filter((name) => typeof name === 'string');
  if (typeof pattern === 'string') node.pattern = loosePattern(pattern);
  if (typeof multipleOf === 'number' && multipleOf > 0) node.multipleOf = multipleOf;
  if (given.uniqueItems === true) node.uniqueItems = true;
  if (given.nullable === true || given['x-nullable'] === true) node.nullable = true;
  return node;
}

function loosePattern(pattern: string): string | undefined {
  if (OTHER_DIALECT.test(pattern) || REPEATED_GROUP.test(pattern)) return undefined;
  const readable = unicodePattern(pattern);
  // In Python, Rust and .NET these classes take the letters and digits of every script.
  return readable && /\\[wdb]/i.test(readable) ? `${readable}|[^\\0-\\x7f]` : readable;
}

function pointedAt(base: Node, pointer: string): unknown {
  let at: unknown = base;
  for (const part of pointer.split('/').slice(1)) {
    const key = decoded(part).replaceAll('~1', '/').replaceAll('~0', '~');
    if (typeof at !== 'object' || at === null || !Object.hasOwn(at, key)) return undefined;
    at = Reflect.get(at, key);
  }
  return at;
}

function decoded(part: string): string {
  try {
    return decodeURIComponent(part);
  } catch {
    return part;
  }
}

/** Schemas by their `$id`, and by their anchor after a `#`. */
function namesIn(value: unknown, names: Map<unknown, Node>): Map<unknown, Node> {
  if (typeof value !== 'object' || value === null) return names;
  for (const each of Object.values(value)) namesIn(each, names);
  if (isRecord(value) && typeof value.$id === 'string') names.set(value.$id, value);
  if (isRecord(value) && typeof value.$anchor === 'string') names.set(`#${value.$anchor}`, value);
  return names;
}
