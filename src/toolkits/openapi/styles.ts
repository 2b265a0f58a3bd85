import { asText, isRecord } from '../../kernel/json.js';
import type { Node } from './document.js';

/** How a list or an object is written in a URL, a header or a form. */
export interface Styled {
  name: string;
  style: string;
  explode: boolean;
}

type Write = (value: unknown) => string;

const DELIMITERS: Record<string, string> = { spaceDelimited: '%20', pipeDelimited: '%7C' };

export function styleOf(node: Node, place: string): Pick<Styled, 'style' | 'explode'> {
  const style = String(node.style ?? (place === 'query' || place === 'cookie' ? 'form' : 'simple'));
  return { style, explode: typeof node.explode === 'boolean' ? node.explode : style === 'form' || style === 'cookie' };
}

export function pathText({ name, style, explode }: Styled, value: unknown): string {
  const items = itemsOf(value, explode, encode);
  if (style === 'label') return `.${items.join(explode ? '.' : ',')}`;
  if (style !== 'matrix') return items.join(',');
  return formPairs({ name, style, explode }, value)
    .map((pair) => `;${pair}`)
    .join('');
}

/** The `name=value` pairs of a query, a cookie or a form. */
export function formPairs({ name, style, explode }: Styled, value: unknown, write: Write = encode): string[] {
  if (style === 'deepObject') return deepPairs(name, value);
  const items = itemsOf(value, explode, write);
  if (explode) return isRecord(value) ? items : items.map((item) => `${write(name)}=${item}`);
  return [`${write(name)}=${items.join(DELIMITERS[style] ?? ',')}`];
}

function deepPairs(name: string, value: unknown): string[] {
  if (typeof value !== 'object' || value === null) return [`${encode(name)}=${encode(value ?? '')}`];
  return fieldsOf(value).flatMap(([key, each]) => deepPairs(`${name}[${key}]`, each));
}

export function itemsOf(value: unknown, explode: boolean, write: Write): string[] {
  if (!isRecord(value)) return [value].flat().map((item) => write(item));
  return fieldsOf(value).map(([key, each]) => write(key) + (explode ? '=' : ',') + write(each));
}

/** These styles cannot write null, and an empty value would mean "clear this". */
export function fieldsOf(value: object): [string, unknown][] {
  return Object.entries(value).filter(([, each]) => each !== null);
}

export function encode(value: unknown): string {
  return encodeURIComponent(asText(value));
}
