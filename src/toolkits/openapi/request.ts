import { PerdureError } from '../../kernel/errors.js';
import { asText } from '../../kernel/json.js';
import type { HttpRequest } from '../../net/request.js';
import { effectOfMethod } from '../exchange.js';
import type { Node } from './document.js';
import { encodeBody, mediaText } from './media.js';
import type { Operation } from './operations.js';
import type { Parameter, Signature } from './signature.js';
import { encode, formPairs, itemsOf, pathText } from './styles.js';

type Given = [Parameter, unknown];

/** Puts each argument in its place, encoded so that no value can reach into another part of the request. */
export async function requestFor(
  base: URL,
  operation: Operation,
  signature: Signature,
  args: Node,
): Promise<Pick<HttpRequest, 'method' | 'url' | 'headers' | 'body'>> {
  const given = (place: string): Given[] =>
    signature.parameters
      .filter((each) => each.place === place && Object.hasOwn(args, each.argument))
      .flatMap((each) => toSend(each, args[each.argument]));

  const url = new URL(base);
  // Some documents tell two operations on one path apart by a fragment, or fix a query in the path.
  const [, template = '', fixedQuery] = /^([^?#]*)(?:\?([^#]*))?/.exec(operation.path) ?? [];
  url.pathname = base.pathname.replace(/\/$/, '') + filledPath(operation, template, given('path'));
  const query = given('query').flatMap((pair) => formPairs(...pair));
  const wholeQuery = given('querystring').map(([{ media }, text]) => (media?.kind === 'form' ? text : encode(text)));
  url.search = [base.search.slice(1), fixedQuery, ...query, ...wholeQuery].filter(Boolean).join('&');

  const cookies = given('cookie').flatMap((pair) => cookiePairs(...pair));
  const body = signature.body && args.body !== undefined ? await encodeBody(signature.body, args.body) : undefined;
  const headers = {
    accept: 'application/json, */*;q=0.5',
    ...Object.fromEntries(given('header').map(([each, value]) => [each.name.toLowerCase(), headerText(each, value)])),
    ...(cookies.length > 0 && { cookie: cookies.join('; ') }),
    ...(body && { 'content-type': body.type }),
  };
  return { method: operation.method, url, headers, body: body?.bytes };
}

/** A required parameter is sent even if it is empty: without its filter, "delete these" would be "delete all". */
function toSend(parameter: Parameter, value: unknown): Given[] {
  const { place, required, media } = parameter;
  const isNeeded = required && place !== 'path';
  if (value === null) return isNeeded ? [[parameter, '']] : [];
  if (media) return [[parameter, mediaText(media, value)]];
  const vanishes = isNeeded && formPairs(parameter, value).length === 0;
  return [[parameter, vanishes ? '' : value]];
}

function filledPath({ method, parentRoute }: Operation, template: string, values: Given[]): string {
  const fill = (_whole: string, name: string): string => {
    const pair = values.find(([parameter]) => parameter.name === name);
    return pair ? pathText(...pair) : '';
  };
  const segments = template.split('/').map((segment, index, all) => {
    const filled = segment.replace(/\{([^{}]+)\}/g, fill);
    // No encoding protects these: they would turn "delete this pet" into "delete all pets".
    if (filled === segment || !/^\.{0,2}$/.test(filled)) return filled;
    // This is how GitHub lists the root of a repository.
    const readsRoot = filled === '' && index === all.length - 1 && effectOfMethod(method) === 'read';
    if (!readsRoot) throw new PerdureError('invalid_input', `${segment} cannot be empty, "." or "..".`);
    // The other operation may not be offered, or may need approval.
    if (parentRoute)
      throw new PerdureError('invalid_input', `${segment} cannot be empty: that is another operation, ${parentRoute}.`);
    return filled;
  });
  return segments.join('/');
}

function headerText({ argument, explode }: Parameter, value: unknown): string {
  const text = itemsOf(value, explode, asText).join(',');
  if (/^[\t\x20-\x7e]*$/.test(text)) return text;
  throw new PerdureError('invalid_input', `"${argument}" goes in a header, so it can hold only printable ASCII.`);
}

/** The `cookie` style escapes nothing. */
function cookiePairs(parameter: Parameter, value: unknown): string[] {
  if (parameter.style !== 'cookie') return formPairs(parameter, value);
  const pairs = formPairs(parameter, value, asText);
  if (pairs.every((pair) => /^[\x20-\x7e]*$/.test(pair) && !pair.includes(';'))) return pairs;
  const problem = `"${parameter.argument}" goes in a cookie, so it can hold only printable ASCII, and no ";".`;
  throw new PerdureError('invalid_input', problem);
}
