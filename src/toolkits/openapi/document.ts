import { parse } from 'yaml';
import { messageOf } from '../../kernel/errors.js';
import { isRecord } from '../../kernel/json.js';
import { decodeText } from '../../net/charset.js';

export type Node = Record<string, unknown>;

const MOST_HOPS = 32;

/** Reads JSON or YAML, however an editor saved it. */
export function parseDocument(bytes: Uint8Array): unknown {
  const text = decodeText(bytes).replace(/\r\n?/g, '\n');
  try {
    return JSON.parse(text);
  } catch {
    try {
      // As in JSON, the last of two equal keys counts.
      return parse(text, { merge: true, uniqueKeys: false, logLevel: 'error' });
    } catch (error) {
      throw new Error(`it is neither JSON nor YAML: ${messageOf(error).split(':\n')[0]}`);
    }
  }
}

export function checkDocument(value: unknown): Node {
  const document = recordOf(value);
  if (document.swagger) throw new Error('it is Swagger 2.0. Convert it to OpenAPI 3');
  // YAML reads an unquoted 3.0 as the number 3.
  if (/^3(\.[012](\.|$)|$)/.test(String(document.openapi))) return document;
  throw new Error('it is not an OpenAPI 3.0, 3.1 or 3.2 document, which has a field like "openapi: 3.1.0"');
}

/** What a `$ref` names. Only the document itself is looked in, so that a reference can open no file or URL. */
export function target(document: Node, ref: string): unknown {
  const [address, pointer = ''] = ref.split('#');
  const isOwn = !address || address === document.$self;
  if (!isOwn || !pointer.startsWith('/'))
    throw new Error(`"${ref}" lies outside the document. Bundle it into one file`);
  let node: unknown = document;
  for (const token of pointer.slice(1).split('/')) {
    const key = decodeURIComponent(token).replaceAll('~1', '/').replaceAll('~0', '~');
    if (typeof node !== 'object' || node === null || !Object.hasOwn(node, key))
      throw new Error(`"${ref}" names nothing in the document`);
    node = Reflect.get(node, key);
  }
  return node;
}

/** A path, parameter or body, which may be given by reference. */
export function resolved(document: Node, value: unknown): Node {
  let node = recordOf(value);
  for (let hops = 0; typeof node.$ref === 'string'; hops++) {
    if (hops === MOST_HOPS) throw new Error(`"${node.$ref}" refers to itself`);
    const { $ref, ...siblings } = node;
    node = { ...recordOf(target(document, $ref)), ...siblings };
  }
  return node;
}

/** The URL of the first server of a document or an operation, which may be relative, with its variables at their defaults. */
export function serverOf({ servers }: Node): string | undefined {
  const { url, variables } = recordOf(listOf(servers)[0]);
  if (url === undefined) return undefined;
  return String(url).replace(/\{([^{}]+)\}/g, (whole, name) =>
    String(recordOf(recordOf(variables)[name]).default ?? whole),
  );
}

export function recordOf(value: unknown): Node {
  return isRecord(value) ? value : {};
}

export function listOf(value: unknown): unknown[] {
  return Array.isArray(value) ? value : [];
}
