import { dereference } from '@cfworker/json-schema';
import { isRecord } from '../kernel/json.js';
import { unicodePattern } from './schema-pattern.js';

type Node = Record<string, unknown>;

// Keywords whose value is a schema or a list of them, and those whose value is a map of them.
const NESTING =
  /^((prefix|additional|unevaluated)Items|items|contains|(additional|unevaluated)Properties|propertyNames|(all|any|one)Of|not|if|then|else)$/;
const MAPPING = /^(properties|patternProperties|dependentSchemas|dependencies|\$defs|definitions)$/;
const HOLDING_DATA = /^(const|default|dependentRequired)$/;

/** Calls `visit` with each schema in a document, innermost first, and the schemas around it by their pointers. */
function walk(
  node: unknown,
  visit: (node: Node, around: Map<string, Node>) => void,
  at = '#',
  outer = new Map(),
): void {
  if (Array.isArray(node)) for (const [index, each] of node.entries()) walk(each, visit, `${at}/${index}`, outer);
  if (!isRecord(node)) return;
  const around = new Map<string, Node>([...outer, [at, node]]);
  for (const [keyword, value] of Object.entries(node)) {
    if (NESTING.test(keyword)) walk(value, visit, `${at}/${keyword}`, around);
    if (!MAPPING.test(keyword) || !isRecord(value)) continue;
    for (const [name, each] of Object.entries(value))
      walk(
        each,
        visit,
        `${at}/${keyword}/${encodeURIComponent(name.replaceAll('~', '~0').replaceAll('/', '~1'))}`,
        around,
      );
  }
  visit(node, around);
}

/**
 * A schema that was pasted into another as a field still refers to `#/$defs/…`, though its definitions are no longer at
 * the root. This points such references at them, in place.
 */
export function repointReferences<Document>(document: Document): Document {
  walk(document, (node, around) => {
    const [, keyword = '', name = ''] = /^#\/(\$defs|definitions)\/([^/]+)/.exec(String(node.$ref)) ?? [];
    const holders = [...around].filter(([, { [keyword]: all }]) => isRecord(all) && Object.hasOwn(all, name));
    const [pointer] = holders.at(-1) ?? [];
    const ownBase = [...around].some(([at, { $id }]) => at !== '#' && $id);
    if (pointer && holders[0]?.[0] !== '#' && !ownBase) node.$ref = pointer + String(node.$ref).slice(1);
  });
  return document;
}

/** Gives each pattern the spelling that the validator can compile, in place. One that has none fails the call that meets it. */
export function respellPatterns<Document>(document: Document): Document {
  const respelt = (pattern: string): string => unicodePattern(pattern) ?? pattern;
  walk(document, (node) => {
    if (typeof node.pattern === 'string') node.pattern = respelt(node.pattern);
    if (!isRecord(node.patternProperties)) return;
    const fields = Object.entries(node.patternProperties).map(([pattern, field]) => [respelt(pattern), field]);
    node.patternProperties = Object.fromEntries(fields);
  });
  return document;
}

/**
 * The validator takes any object for a schema and any `id` for its address, and refuses two with one address. So it trips
 * over two examples of a record with the same `id`, and over a named schema that is used twice. This mends such a
 * document in place, and leaves any other as it is.
 */
export function settleIds<Document extends object>(document: Document): Document {
  const text = JSON.stringify(document);
  if (!/"\$?id":/.test(text) || resolves(JSON.parse(text))) return document;
  const references = [...text.matchAll(/"\$ref":"([^"]*)"/g)].map(([, reference = '']) => reference);
  const mentioned = new Set(references.flatMap((reference) => reference.split(/[#/]/)));
  const named = new Map<unknown, string>();
  walk(document, (node) => {
    dropNotes(node, mentioned);
    const id = node.$id ?? node.id;
    if (id === undefined) return;
    const own = JSON.stringify(node);
    const refers = own.includes('"$ref":');
    const isTarget = references.some((reference) => reference.includes(String(id).replace(/.*\//, '')));
    if (refers && named.get(id) === own) {
      // Its references may start from its address, so the first copy stands for it.
      for (const keyword of Object.keys(node)) delete node[keyword];
      node.$ref = id;
    } else if (!refers && (named.has(id) || !isTarget)) {
      delete node.$id;
      delete node.id;
    } else named.set(id, own);
  });
  return document;
}

function resolves(document: object): boolean {
  try {
    return Boolean(dereference(document));
  } catch {
    return false;
  }
}

/** Removes the objects that are no schemas, unless a reference leads through them. The validator skips a list of examples. */
function dropNotes(node: Node, mentioned: ReadonlySet<string>): void {
  for (const [keyword, value] of Object.entries(node)) {
    const isKnown = [NESTING, MAPPING, HOLDING_DATA].some((known) => known.test(keyword));
    if (isKnown || !isRecord(value) || mentioned.has(keyword)) continue;
    if (keyword === 'example') node.examples ??= [value];
    delete node[keyword];
  }
}

/** The validator would read draft 4's `exclusiveMinimum: true` as the number 1. This rewrites it, in place. */
export function respellBounds<Document>(document: Document): Document {
  walk(document, (node) => {
    for (const [exclusive, bound] of Object.entries({ exclusiveMinimum: 'minimum', exclusiveMaximum: 'maximum' })) {
      if (typeof node[exclusive] === 'boolean') node[exclusive] = node[exclusive] ? node[bound] : undefined;
    }
  });
  return document;
}

/** Models are told that a field with OpenAPI's `nullable: true` takes null, which the validator does not know. In place. */
export function respellNullable<Document>(document: Document): Document {
  walk(document, (node) => {
    if (node.nullable !== true || node === document) return;
    if (node.type) node.type = [...new Set([node.type, 'null'].flat())];
    if (Array.isArray(node.enum)) node.enum = [...new Set([...node.enum, null])];
    if (Array.isArray(node.anyOf)) node.anyOf.push({ type: 'null' });
    if (Array.isArray(node.oneOf)) node.oneOf.push({ type: 'null' });
    if (!node.$ref && !node.allOf) return;
    const { $ref, allOf, anyOf } = node;
    Object.assign(node, { $ref: undefined, allOf: undefined, anyOf: [{ $ref, allOf, anyOf }, { type: 'null' }] });
  });
  return document;
}
