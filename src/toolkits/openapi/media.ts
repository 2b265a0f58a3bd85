import { asText, isRecord } from '../../kernel/json.js';
import { type Node, recordOf, resolved } from './document.js';
import { partsOf } from './parts.js';
import { fieldsOf, formPairs, styleOf } from './styles.js';

/** How a body, or a parameter that has `content`, is written. */
export interface Media {
  type: string;
  kind: Kind;
  schema: unknown;
  encoding: Node;
  /** The fields of a multipart form that the service takes for files. */
  files: string[];
}

type Kind = 'json' | 'form' | 'multipart' | 'lines' | 'text';

/** In order of preference. */
const KINDS: [RegExp, Kind][] = [
  [/^application\/json(-patch\+json)?\s*(;|$)/i, 'json'],
  [/[+/]json\s*(;|$)/i, 'json'],
  [/x-www-form-urlencoded/i, 'form'],
  [/^multipart\/form-data/i, 'multipart'],
  [/ndjson|jsonl|json-seq/i, 'lines'],
  [/json|^\*/i, 'json'],
  [/^multipart\/.*form/i, 'multipart'],
  [/\bform\b/i, 'form'],
  [/./, 'text'],
];

/** Of the media types in `content`, the one that a model can best fill in. */
export function mediaOf(document: Node, content: unknown): Media | undefined {
  const offered = Object.entries(recordOf(content));
  const ranked = KINDS.flatMap(([pattern, kind]) =>
    offered.filter(([type]) => pattern.test(type)).map(([type, given]) => ({ type, kind, given })),
  );
  // Kubernetes lists JSON Patch first, though with the schema of an object. A JSON Patch is a list, so it would be refused.
  const isMislabelled = ({ type, given }: (typeof ranked)[number]): boolean =>
    type.includes('json-patch') && resolved(document, resolved(document, given).schema).type === 'object';
  const chosen = ranked.find((each) => !isMislabelled(each)) ?? ranked[0];
  if (!chosen) return undefined;
  const { type, kind } = chosen;
  const { schema: whole, itemSchema, encoding } = resolved(document, chosen.given);
  const schema = whole ?? (itemSchema && { type: 'array', items: itemSchema });
  const parts = kind === 'multipart' ? partsOf(document, schema) : [];
  const fields = parts.flatMap(({ properties }) => Object.entries(recordOf(properties)));
  const files = fields.filter(([, field]) => partsOf(document, field).some(isFile)).map(([name]) => name);
  return { type, kind, schema, encoding: recordOf(encoding), files };
}

function isFile({ format, contentMediaType, contentEncoding, items }: Node): boolean {
  if (format === 'binary' || contentEncoding === 'binary' || contentMediaType === 'application/octet-stream')
    return true;
  return isRecord(items) && isFile(items);
}

export async function encodeBody(media: Media, value: unknown): Promise<{ type: string; bytes: string | Uint8Array }> {
  if (media.kind !== 'multipart') {
    const type = media.kind === 'json' && media.type.includes('*') ? 'application/json' : media.type;
    return { type, bytes: mediaText(media, value) };
  }
  const form = new FormData();
  for (const [name, each] of fieldsOf(recordOf(value))) {
    if (Array.isArray(each) && each.length === 0) form.append(name, '');
    for (const item of [each].flat()) {
      // Servers know a file by its having a name.
      if (media.files.includes(name) && typeof item === 'string') form.append(name, new Blob([item]), name);
      else form.append(name, asText(item));
    }
  }
  const encoded = new Response(form);
  return { type: String(encoded.headers.get('content-type')), bytes: new Uint8Array(await encoded.arrayBuffer()) };
}

export function mediaText({ type, kind, encoding }: Media, value: unknown): string {
  if (kind === 'json') return JSON.stringify(value);
  if (kind === 'lines' && typeof value !== 'string') {
    const start = type.includes('json-seq') ? '\x1e' : '';
    return [value]
      .flat()
      .map((item) => `${start}${JSON.stringify(item)}\n`)
      .join('');
  }
  if (kind !== 'form' || !isRecord(value)) return asText(value);
  const pairs = fieldsOf(value).flatMap(([name, each]) => {
    const rule = recordOf(encoding[name]);
    // With no style given, an object in a form is JSON.
    const isJson = isRecord(each) && rule.style === undefined && rule.explode === undefined;
    return formPairs(
      { name, ...styleOf(rule, 'query') },
      isJson ? JSON.stringify(each) : withBlanks(each, rule.style === 'deepObject'),
    );
  });
  return pairs.join('&');
}

/** An empty list would leave no trace in a form, though it means "clear this". Services take `name=` for that. */
function withBlanks(value: unknown, deep: boolean): unknown {
  if (Array.isArray(value) && value.length === 0) return '';
  if (!deep || typeof value !== 'object' || value === null) return value;
  return Object.fromEntries(Object.entries(value).map(([key, each]) => [key, withBlanks(each, deep)]));
}
