import type { JsonSchema } from '../../tool/schema.js';
import { listOf, type Node, recordOf, resolved } from './document.js';
import { SchemaConverter } from './schema.js';

export interface Operation {
  method: string;
  path: string;
  /** As in `GET /pets/{id}`. */
  route: string;
  id: string | undefined;
  description: string;
  /** The operation's own object, with its path's parameters before its own. */
  node: Node;
}

export interface Parameter {
  /** Its name among the tool's arguments. */
  argument: string;
  name: string;
  place: string;
  style: string;
  explode: boolean;
  /** It is sent as JSON text, in no style. */
  json: boolean;
}

/** What a model gives an operation, and where each part goes. */
export interface Signature {
  input: JsonSchema;
  parameters: Parameter[];
  body?: { type: string; encoding: Node };
}

const METHODS = ['get', 'put', 'post', 'delete', 'options', 'head', 'patch'];
const BODY_TYPES = [/^application\/json/, /[+/]json/, /x-www-form-urlencoded/, /^multipart\/form-data/, /./];
// The specification says to ignore the first three. The others belong to the connection.
const OWN_HEADERS = /^(accept|content-type|authorization|host|connection|content-length|transfer-encoding|upgrade)$/i;
const DESCRIPTION_CHARS = 1024;

export function operationsOf(document: Node): Operation[] {
  const paths = Object.entries(recordOf(document.paths)).filter(([path]) => path.startsWith('/'));
  return paths.flatMap(([path, given]) => {
    const item = resolved(document, given);
    return METHODS.filter((verb) => item[verb]).map((verb) => {
      const own = recordOf(item[verb]);
      const method = verb.toUpperCase();
      const route = `${method} ${path}`;
      const words = [own.summary, own.description].filter(Boolean).join('\n').trim();
      return {
        method,
        path,
        route,
        id: own.operationId ? String(own.operationId) : undefined,
        description: (words || route).slice(0, DESCRIPTION_CHARS),
        node: { ...own, parameters: [...listOf(item.parameters), ...listOf(own.parameters)] },
      };
    });
  });
}

/** `isSupplied` tells the parameters that the toolkit fills in, which the model is not shown. */
export function signatureOf(
  document: Node,
  operation: Operation,
  isSupplied: (place: string, name: string) => boolean,
): Signature {
  const converter = new SchemaConverter(document);
  const properties = new Map<string, unknown>();
  const required: string[] = [];
  function add(name: string, schema: unknown, { description, required: isRequired }: Node): string {
    const argument = uniqueName(name, properties);
    properties.set(argument, { ...recordOf(converter.convert(schema)), ...(description ? { description } : {}) });
    if (isRequired === true) required.push(argument);
    return argument;
  }

  const body = resolved(document, operation.node.requestBody);
  const content = recordOf(body.content);
  const type = BODY_TYPES.flatMap((kind) => Object.keys(content).filter((key) => kind.test(key)))[0];
  const media = recordOf(type && content[type]);
  if (type) add('body', /json|form|^\*/.test(type) ? media.schema : { type: 'string' }, body);

  const parameters = parametersOf(document, operation).flatMap((node): Parameter[] => {
    const [name, place] = [String(node.name), String(node.in)];
    if (isSupplied(place, name) || (place === 'header' && OWN_HEADERS.test(name))) return [];
    const [asContent] = Object.values(recordOf(node.content));
    const argument = add(properties.has(name) ? `${place}_${name}` : name, recordOf(asContent).schema ?? node.schema, {
      ...node,
      required: place === 'path' || node.required,
    });
    return [{ argument, name, place, json: asContent !== undefined, ...styleOf(node, place) }];
  });

  const { definitions } = converter;
  const input = {
    type: 'object',
    properties: Object.fromEntries(properties),
    required,
    additionalProperties: false,
    ...(Object.keys(definitions).length > 0 && { $defs: definitions }),
  };
  return { input, parameters, body: type ? { type, encoding: recordOf(media.encoding) } : undefined };
}

export function styleOf(node: Node, place: string): Pick<Parameter, 'style' | 'explode'> {
  const style = String(node.style ?? (place === 'query' || place === 'cookie' ? 'form' : 'simple'));
  return { style, explode: typeof node.explode === 'boolean' ? node.explode : style === 'form' };
}

/** A name that every provider accepts for a tool or an argument, and that is not yet taken. */
export function uniqueName(wish: string, taken: { has(name: string): boolean }): string {
  const plain = wish
    .normalize('NFKD')
    .replace(/\p{M}/gu, '')
    .replace(/[^\w-]+/g, '_')
    .replace(/^_+|_+$/g, '');
  const base = /^[a-z]/i.test(plain) ? plain : `_${plain}`;
  for (let number = 1; ; number++) {
    const suffix = number === 1 ? '' : `_${number}`;
    const name = base.slice(0, 64 - suffix.length) + suffix;
    if (!taken.has(name)) return name;
  }
}

/** A later one replaces an earlier one of its name and place. One that only the path's template shows is a string. */
function parametersOf(document: Node, { path, node }: Operation): Node[] {
  const implied = [...path.matchAll(/\{([^{}]+)\}/g)].map(([, name]) => ({
    name,
    in: 'path',
    schema: { type: 'string' },
  }));
  const all: Node[] = [...implied, ...listOf(node.parameters).map((each) => resolved(document, each))];
  if (all.some((each) => !each.name || !each.in)) throw new Error('a parameter lacks "name" or "in"');
  return [...new Map(all.map((each) => [`${each.in} ${each.name}`, each])).values()];
}
