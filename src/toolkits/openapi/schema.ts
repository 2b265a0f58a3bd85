import { isRecord } from '../../kernel/json.js';
import { listOf, type Node, recordOf, target } from './document.js';

// Keywords whose value is a schema or a list of them, and those whose value is a map of them.
const NESTING = /^(items|prefixItems|contains|additionalProperties|propertyNames|(all|any|one)Of|not|if|then|else)$/;
const MAPPING = /^(properties|patternProperties|dependentSchemas)$/;
// The rest, such as `xml` and `discriminator`, mean nothing to a model, and some providers refuse them.
const PLAIN = /^(type|enum|const|format|description|default|required|dependentRequired|pattern|uniqueItems)$/;
const NUMERIC = /^(multipleOf|(min|max)(imum|Length|Items|Properties|Contains)|exclusiveM(in|ax)imum)$/;
const MOST_INLINED = 100;

/**
 * Turns one operation's schemas into JSON Schema 2020-12. References are written out, which every provider can read,
 * except those that are cyclic or come past a limit: they point into `definitions`, so the size stays bounded.
 */
export class SchemaConverter {
  readonly definitions: Node = {};
  readonly #document: Node;
  readonly #names = new Map<string, string>();
  #inlined = 0;

  constructor(document: Node) {
    this.#document = document;
  }

  /** `open` holds the references that are being written out. */
  convert(schema: unknown, open: readonly string[] = []): unknown {
    if (Array.isArray(schema)) return schema.map((each) => this.convert(each, open));
    if (!isRecord(schema)) return schema ?? {};
    const given = this.#withoutReadOnly(schema);
    const own: Node = {};
    for (const [keyword, value] of Object.entries(given)) {
      if (PLAIN.test(keyword) || NUMERIC.test(keyword)) own[keyword] = value;
      else if (NESTING.test(keyword)) own[keyword] = this.convert(value, open);
      else if (MAPPING.test(keyword)) {
        const entries = Object.entries(recordOf(value)).map(([name, each]) => [name, this.convert(each, open)]);
        own[keyword] = Object.fromEntries(entries);
      }
    }
    modernise(own);
    const whole = typeof given.$ref === 'string' ? joined(this.#follow(given.$ref, open), own) : own;
    return given.nullable === true ? orNull(whole) : whole;
  }

  #follow(ref: string, open: readonly string[]): unknown {
    if (!open.includes(ref) && this.#inlined++ < MOST_INLINED)
      return this.convert(target(this.#document, ref), [...open, ref]);
    let name = this.#names.get(ref);
    if (!name) {
      name = `${ref.replace(/.*\//, '').replace(/\W/g, '_')}_${this.#names.size + 1}`;
      this.#names.set(ref, name);
      this.definitions[name] = this.convert(target(this.#document, ref), [ref]);
    }
    return { $ref: `#/$defs/${name}` };
  }

  /** The server sets such fields, so a request leaves them out even if they are required. */
  #withoutReadOnly(schema: Node): Node {
    const isReadOnly = ({ readOnly, $ref }: Node): boolean =>
      readOnly === true || (typeof $ref === 'string' && recordOf(target(this.#document, $ref)).readOnly === true);
    const entries = Object.entries(recordOf(schema.properties));
    const dropped = entries.filter(([, each]) => isReadOnly(recordOf(each))).map(([name]) => name);
    if (dropped.length === 0) return schema;
    return {
      ...schema,
      properties: Object.fromEntries(entries.filter(([name]) => !dropped.includes(name))),
      required: listOf(schema.required).filter((name) => !dropped.includes(String(name))),
    };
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

function orNull(schema: Node): Node {
  if (typeof schema.type !== 'string' || schema.enum) return { anyOf: [schema, { type: 'null' }] };
  return { ...schema, type: [schema.type, 'null'] };
}
