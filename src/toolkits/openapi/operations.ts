import { messageOf } from '../../kernel/errors.js';
import { isRecord } from '../../kernel/json.js';
import { listOf, type Node, recordOf, resolved, serverOf } from './document.js';

export interface Operation {
  method: string;
  path: string;
  /** As in `GET /pets/{id}`. */
  route: string;
  id: string | undefined;
  description: string;
  /** The server that it or its path names, in place of the document's. */
  server: string | undefined;
  /** The route of the operation that its request would reach if the last segment were empty. */
  parentRoute?: string;
  /** The operation's own object, with its path's parameters before its own. */
  node: Node;
}

/** Told of each part of the document that cannot be used, while the rest can. */
export type OnFlaw = (flaw: string) => void;

// TRACE is left out, since its reply repeats the credentials.
const METHODS = ['get', 'put', 'post', 'delete', 'options', 'head', 'patch', 'query'];
const NEVER_SENT = /^(trace|connect)$/i;
const DESCRIPTION_CHARS = 1024;

export function operationsOf(document: Node, onFlaw: OnFlaw): Operation[] {
  const paths = Object.entries(recordOf(document.paths)).filter(([path]) => path.startsWith('/'));
  const operations = paths.flatMap(([path, item]) => {
    try {
      return operationsAt(path, resolved(document, item));
    } catch (error) {
      onFlaw(`${path} is left out: ${messageOf(error)}`);
      return [];
    }
  });
  const routes = new Map(operations.map(({ route }) => [shapeOf(route), route]));
  return operations.map((each) => ({ ...each, parentRoute: routes.get(shapeOf(each.route).replace(/\/[^/]*$/, '')) }));
}

function operationsAt(path: string, item: Node): Operation[] {
  const others = Object.entries(recordOf(item.additionalOperations)).filter(([verb]) => !NEVER_SENT.test(verb));
  const usual = METHODS.map((verb): [string, unknown] => [verb, item[verb]]);
  return [...usual, ...others].flatMap(([verb, own]) => {
    if (!isRecord(own)) return [];
    const method = verb.toUpperCase();
    const route = `${method} ${path}`;
    const words = [own.summary, own.description].filter(Boolean).join('\n').trim();
    return {
      method,
      path,
      route,
      id: own.operationId ? String(own.operationId) : undefined,
      description: (words || route).slice(0, DESCRIPTION_CHARS),
      server: serverOf(own) ?? serverOf(item),
      node: { ...own, parameters: [...listOf(item.parameters), ...listOf(own.parameters)] },
    };
  });
}

/** A route as a server matches it, to which the names of parameters and a last slash make no difference. */
function shapeOf(route: string): string {
  return route.replace(/\{[^{}]+\}/g, '{}').replace(/\/?([?#].*)?$/, '');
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
