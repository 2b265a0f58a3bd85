import type { JsonSchema } from '../../tool/schema.js';
import { listOf, type Node, recordOf, resolved } from './document.js';
import { type Media, mediaOf } from './media.js';
import { type OnFlaw, type Operation, uniqueName } from './operations.js';
import { SchemaConverter } from './schema.js';
import { type Styled, styleOf } from './styles.js';

export interface Parameter extends Styled {
  /** Its name among the tool's arguments. */
  argument: string;
  place: string;
  required: boolean;
  /** It is written in this media type, and in no style. */
  media?: Media;
}

/** What a model gives an operation, and where each part goes. */
export interface Signature {
  input: JsonSchema;
  parameters: Parameter[];
  body?: Media;
}

const PLACES = ['path', 'query', 'querystring', 'header', 'cookie'];
const PATCH_NOTE = 'A field that is null is deleted. Leave a field out to keep it.';
// The specification says to ignore the first three. The others belong to the connection.
const OWN_HEADERS = /^(accept|content-type|authorization|host|connection|content-length|transfer-encoding|upgrade)$/i;

/** `isSupplied` tells the parameters that the toolkit fills in, which the model is not shown. */
export function signatureOf(
  document: Node,
  operation: Operation,
  isSupplied: (place: string, name: string) => boolean,
  onFlaw: OnFlaw,
): Signature {
  const converter = new SchemaConverter(document, onFlaw);
  const properties = new Map<string, unknown>();
  const required: string[] = [];
  function add(argument: string, schema: unknown, node: Node, note?: string, isPatch?: boolean): void {
    const converted = recordOf(converter.convert(schema, { open: [], readOnly: [], isPatch }));
    const description = [note, node.description || converted.description].filter(Boolean).join(' ');
    properties.set(argument, { ...converted, ...(description && { description }) });
    if (node.required === true) required.push(argument);
  }

  const requestBody = resolved(document, operation.node.requestBody);
  const body = mediaOf(document, requestBody.content);
  // Resolving throws for a reference that leads nowhere. A model may guess a field, but not a whole body.
  if (body && body.kind !== 'text') resolved(document, body.schema);
  if (body?.kind === 'json' && /merge-patch/i.test(body.type)) add('body', body.schema, requestBody, PATCH_NOTE, true);
  else if (body) add('body', body.kind === 'text' ? { type: 'string' } : body.schema, requestBody);

  const parameters = parametersOf(document, operation, onFlaw).flatMap((node): Parameter[] => {
    const [name, place] = [String(node.name), String(node.in)];
    if (isSupplied(place, name) || (place === 'header' && OWN_HEADERS.test(name))) return [];
    const argument = uniqueName(properties.has(name) ? `${place}_${name}` : name, properties);
    // Twilio's `DateSent<` and `DateSent>` become `DateSent_2` and `DateSent_3`, and have the same description.
    const note = argument === name ? undefined : `The ${place} parameter "${name}".`;
    const media = mediaOf(document, node.content);
    add(argument, media?.schema ?? node.schema, { ...node, required: place === 'path' || node.required }, note);
    return [{ argument, name, place, required: node.required === true, media, ...styleOf(node, place) }];
  });

  const { definitions } = converter;
  const input = {
    type: 'object',
    properties: Object.fromEntries(properties),
    required,
    additionalProperties: false,
    ...(Object.keys(definitions).length > 0 && { $defs: definitions }),
  };
  return { input, parameters, body };
}

/** A later one replaces an earlier one of its name and place. One that only the path's template shows is a string. */
function parametersOf(document: Node, { path, node }: Operation, onFlaw: OnFlaw): Node[] {
  const implied = [...path.matchAll(/\{([^{}]+)\}/g)].map(([, name]) => ({
    name,
    in: 'path',
    schema: { type: 'string' },
  }));
  const all: Node[] = [...implied, ...listOf(node.parameters).map((each) => resolved(document, each))];
  if (all.some((each) => !each.name || !each.in)) throw new Error('a parameter lacks "name" or "in"');
  return [...new Map(all.map((each) => [`${each.in} ${each.name}`, each])).values()].filter((each) => {
    if (PLACES.includes(String(each.in))) return true;
    const flaw = `the parameter "${each.name}" cannot be sent, since OpenAPI 3 has no "in: ${each.in}"`;
    if (each.required === true) throw new Error(flaw);
    onFlaw(flaw);
    return false;
  });
}
