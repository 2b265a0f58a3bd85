import { PerdureError } from '../../kernel/errors.js';
import { asText, isRecord } from '../../kernel/json.js';
import type { HttpRequest } from '../../net/request.js';
import { type Node, recordOf } from './document.js';
import { type Operation, type Parameter, type Signature, styleOf } from './operations.js';

type Styled = Pick<Parameter, 'name' | 'style' | 'explode'>;
type Body = { type: string; bytes: string | Uint8Array };

const DELIMITERS: Record<string, string> = { spaceDelimited: '%20', pipeDelimited: '%7C' };

/** Puts each argument in its place, encoded so that no value can reach into another part of the request. */
export async function requestFor(
  base: URL,
  { method, path }: Operation,
  signature: Signature,
  args: Node,
): Promise<Pick<HttpRequest, 'method' | 'url' | 'headers' | 'body'>> {
  const given = (place: string): [Parameter, unknown][] =>
    signature.parameters
      .filter((each) => each.place === place && Object.hasOwn(args, each.argument) && args[each.argument] !== null)
      .map((each) => [each, each.json ? JSON.stringify(args[each.argument]) : args[each.argument]]);

  const url = new URL(base);
  // Some documents tell two operations on one path apart by a fragment, or fix a query in the path.
  const [, template = '', fixedQuery] = /^([^?#]*)(?:\?([^#]*))?/.exec(path) ?? [];
  url.pathname = base.pathname.replace(/\/$/, '') + filledPath(template, given('path'));
  const query = given('query').flatMap((pair) => formPairs(...pair));
  url.search = [base.search.slice(1), fixedQuery, ...query].filter(Boolean).join('&');

  const cookies = given('cookie').flatMap((pair) => formPairs(...pair));
  const body = signature.body && args.body !== undefined ? await encodeBody(signature.body, args.body) : undefined;
  const headers = {
    accept: 'application/json, */*;q=0.5',
    ...Object.fromEntries(given('header').map(([each, value]) => [each.name.toLowerCase(), headerText(each, value)])),
    ...(cookies.length > 0 && { cookie: cookies.join('; ') }),
    ...(body && { 'content-type': body.type }),
  };
  return { method, url, headers, body: body?.bytes };
}

function filledPath(template: string, values: [Parameter, unknown][]): string {
  const fill = (_whole: string, name: string): string => {
    const pair = values.find(([parameter]) => parameter.name === name);
    return pair ? pathText(...pair) : '';
  };
  const segments = template.split('/').map((segment) => {
    const filled = segment.replace(/\{([^{}]+)\}/g, fill);
    // No encoding protects these: they would turn "delete this pet" into "delete all pets".
    if (filled === segment || !/^\.{0,2}$/.test(filled)) return filled;
    throw new PerdureError('invalid_input', `${segment} cannot be empty, "." or "..".`);
  });
  return segments.join('/');
}

function pathText({ name, style, explode }: Styled, value: unknown): string {
  const items = itemsOf(value, explode, encode);
  if (style === 'label') return `.${items.join(explode ? '.' : ',')}`;
  if (style !== 'matrix') return items.join(',');
  return formPairs({ name, style, explode }, value)
    .map((pair) => `;${pair}`)
    .join('');
}

function headerText({ argument, explode }: Parameter, value: unknown): string {
  const text = itemsOf(value, explode, asText).join(',');
  if (/^[\t\x20-\x7e]*$/.test(text)) return text;
  throw new PerdureError('invalid_input', `"${argument}" goes in a header, so it can hold only printable ASCII.`);
}

/** The `name=value` pairs of a query, a cookie or a form. */
function formPairs({ name, style, explode }: Styled, value: unknown): string[] {
  if (style === 'deepObject') return deepPairs(name, value);
  const items = itemsOf(value, explode, encode);
  if (explode) return isRecord(value) ? items : items.map((item) => `${encode(name)}=${item}`);
  return [`${encode(name)}=${items.join(DELIMITERS[style] ?? ',')}`];
}

function deepPairs(name: string, value: unknown): string[] {
  if (typeof value !== 'object' || value === null) return [`${encode(name)}=${encode(value ?? '')}`];
  return Object.entries(value).flatMap(([key, each]) => deepPairs(`${name}[${key}]`, each));
}

function itemsOf(value: unknown, explode: boolean, write: (value: unknown) => string): string[] {
  if (!isRecord(value)) return [value].flat().map((item) => write(item));
  return Object.entries(value).map(([key, each]) => write(key) + (explode ? '=' : ',') + write(each));
}

function encode(value: unknown): string {
  return encodeURIComponent(asText(value));
}

async function encodeBody({ type, encoding }: NonNullable<Signature['body']>, value: unknown): Promise<Body> {
  if (/json|^\*/.test(type))
    return { type: type.includes('*') ? 'application/json' : type, bytes: JSON.stringify(value) };
  if (!type.includes('form')) return { type, bytes: asText(value) };
  const fields = Object.entries(recordOf(value)).filter(([, each]) => each !== null);
  if (!type.startsWith('multipart/')) {
    const pairs = fields.flatMap(([name, each]) => {
      const rule = recordOf(encoding[name]);
      // With no style given, an object in a form is JSON.
      const isJson = isRecord(each) && rule.style === undefined && rule.explode === undefined;
      return formPairs({ name, ...styleOf(rule, 'query') }, isJson ? JSON.stringify(each) : each);
    });
    return { type, bytes: pairs.join('&') };
  }
  const form = new FormData();
  for (const [name, each] of fields) for (const item of [each].flat()) form.append(name, asText(item));
  const encoded = new Response(form);
  return { type: String(encoded.headers.get('content-type')), bytes: new Uint8Array(await encoded.arrayBuffer()) };
}
