import { messageOf } from '../../kernel/errors.js';
import { isRecord } from '../../kernel/json.js';
import { asParentOf, formAdvice, parentAdvice } from './discriminator.js';
import { listOf, type Node, recordOf, target } from './document.js';
import type { OnFlaw } from './operations.js';
import { readOnlyFields } from './parts.js';

// Keywords whose value is a schema or a list of them, and those whose value is a map of them.
const NESTING = /^(items|prefixItems|contains|propertyNames|not|if|then|else)$/;
const MAPPING = /^(properties|patternProperties|dependentSchemas)$/;
const COMBINING = /^(all|any|one)Of$/;
// The rest, such as `xml`, mean nothing to a model, and some providers refuse them.
const PLAIN = /^(type|enum|const|format|description|default|required|dependentRequired|pattern|uniqueItems)$/;
const NUMERIC = /^(multipleOf|(min|max)(imum|Length|Items|Properties|Contains)|exclusiveM(in|ax)imum)$/;
const MOST_INLINED = 100;

/** Where a schema stands. */
interface Place {
  /** The references that are being written out. */
  open: readonly string[];
  /** The fields that another schema for the same value marks read-only. */
  readOnly: readonly string[];
  /** The reference through which this value's schema was reached. */
  via?: string;
  /** It is a part of an `allOf`, so `via` extends it. */
  isPart?: boolean;
  /** It is in a merge patch, where null deletes a field. Documents give such a body the plain object's schema. */
  isPatch?: boolean;
}

/**
 * Turns one operation's schemas into JSON Schema 2020-12. References are written out, which every provider can read,
 * except those that are cyclic or come past a limit: they point into `definitions`, so the size stays bounded.
 */
export class SchemaConverter {
  readonly definitions: Node = {};
  readonly #document: Node;
  readonly #onFlaw: OnFlaw;
  readonly #names = new Map<string, string>();
  #inlined = 0;

  constructor(document: Node, onFlaw: OnFlaw) {
    this.#document = document;
    this.#onFlaw = onFlaw;
  }

  convert(schema: unknown, place: Place): unknown {
    if (Array.isArray(schema)) return schema.map((each) => this.convert(each, place));
    if (!isRecord(schema)) return schema ?? {};
    const { open, via, isPatch } = place;
    const readOnly = [...new Set([...place.readOnly, ...readOnlyFields(this.#document, schema)])];
    const inner = (each: unknown): unknown => this.convert(each, { open, readOnly: [] });
    const field = (each: unknown): unknown =>
      isPatch ? deletable(this.convert(each, { open, readOnly: [], isPatch })) : inner(each);
    const own: Node = {};
    for (const [keyword, value] of Object.entries(without(schema, readOnly))) {
      if (PLAIN.test(keyword) || NUMERIC.test(keyword)) own[keyword] = value;
      else if (keyword === 'additionalProperties') own[keyword] = field(value);
      else if (NESTING.test(keyword)) own[keyword] = inner(value);
      else if (COMBINING.test(keyword))
        own[keyword] = this.#combined(schema, keyword, { open, readOnly, via, isPatch });
      else if (MAPPING.test(keyword)) {
        const convert = keyword === 'dependentSchemas' ? inner : field;
        const entries = Object.entries(recordOf(value)).map(([name, each]) => [name, convert(each)]);
        own[keyword] = Object.fromEntries(entries);
      }
    }
    modernise(own);
    const { $ref, nullable } = schema;
    const whole = typeof $ref === 'string' ? joined(this.#follow($ref, { ...place, readOnly }), own) : own;
    return advised(nullable === true ? orNull(whole) : whole, parentAdvice(schema));
  }

  #combined(schema: Node, keyword: string, place: Place): unknown[] {
    const members = [schema[keyword]].flat();
    if (keyword === 'allOf') return members.map((part) => this.convert(part, { ...place, isPart: true }));
    return members.map((form) => advised(this.convert(form, place), formAdvice(this.#document, schema, form)));
  }

  #follow(ref: string, { open, readOnly, via, isPart, isPatch }: Place): unknown {
    let referred: unknown;
    try {
      referred = target(this.#document, ref);
    } catch (error) {
      this.#onFlaw(`a field takes any value, since ${messageOf(error)}`);
      return {};
    }
    const parent = isPart && via ? asParentOf(via, referred) : undefined;
    // A parent without its union is another schema, so meeting it inside the union is no cycle.
    const key = parent ? `${ref} as parent` : ref;
    const schema = parent ?? referred;
    if (!open.includes(key) && this.#inlined++ < MOST_INLINED)
      return this.convert(schema, { open: [...open, key], readOnly, via: ref, isPatch });

    const variant = JSON.stringify([key, readOnly.toSorted(), isPatch]);
    let name = this.#names.get(variant);
    if (!name) {
      name = `${ref.replace(/.*\//, '').replace(/\W/g, '_')}_${this.#names.size + 1}`;
      this.#names.set(variant, name);
      this.definitions[name] = this.convert(schema, { open: [key], readOnly, via: ref, isPatch });
    }
    return { $ref: `#/$defs/${name}` };
  }
}

/** Rewrites what OpenAPI 3.0 says in an older way, and drops what the validator or a provider would refuse. */
function modernise(schema: Node): void {
  for (const [exclusive, bound] of Object.entries({ exclusiveMinimum: 'minimum', exclusiveMaximum: 'maximum' })) {
    if (schema[exclusive] === true) schema[exclusive] = schema[bound];
  }
  for (const keyword of Object.keys(schema).filter((each) => NUMERIC.test(each))) {
    const bound = Number(String(schema[keyword]).trim() || Number.NaN);
    if (Number.isFinite(bound)) schema[keyword] = bound;
    else delete schema[keyword];
  }
  if (!Array.isArray(schema.required)) delete schema.required;
  // Generators write an empty one for values that they hide.
  if (listOf(schema.enum).length === 0) delete schema.enum;
  try {
    new RegExp(String(schema.pattern), 'u');
  } catch {
    // It is in another language's dialect. The service still checks it.
    delete schema.pattern;
  }
}

function joined(referred: unknown, own: Node): Node {
  const annotatesOnly = Object.keys(own).every((keyword) => keyword === 'description' || keyword === 'default');
  if (annotatesOnly && isRecord(referred)) return { ...referred, ...own };
  return { ...own, allOf: [referred, ...listOf(own.allOf)] };
}

function advised(schema: unknown, advice: string | undefined): unknown {
  if (!advice || !isRecord(schema)) return schema;
  return { ...schema, description: [advice, schema.description].filter(Boolean).join(' ') };
}

function without(schema: Node, fields: readonly string[]): Node {
  if (fields.length === 0) return schema;
  const { properties, required } = schema;
  const kept = Object.entries(recordOf(properties)).filter(([name]) => !fields.includes(name));
  return {
    ...schema,
    ...(isRecord(properties) && { properties: Object.fromEntries(kept) }),
    required: Array.isArray(required) ? required.filter((name) => !fields.includes(name)) : undefined,
  };
}

function deletable(schema: unknown): unknown {
  if (!isRecord(schema)) return schema;
  // These would still refuse a null that `type` allows.
  const isNarrowed = Object.keys(schema).some((keyword) => keyword === 'const' || COMBINING.test(keyword));
  return isNarrowed ? { anyOf: [schema, { type: 'null' }] } : orNull(schema);
}

function orNull(schema: Node): Node {
  if (typeof schema.type !== 'string' || schema.enum) return { anyOf: [schema, { type: 'null' }] };
  return { ...schema, type: [schema.type, 'null'] };
}
