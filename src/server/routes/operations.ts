import { OPERATIONS } from '../../features/index.js';
import { fromQuery } from '../../features/input.js';
import { type Operation, perform } from '../../features/operation.js';
import { isPerdureError } from '../../kernel/errors.js';
import { readJson, readText } from '../body.js';
import { HttpError, parseInput } from '../problem.js';
import { type GuardedCall, queryOf, type Route, SESSION } from '../route.js';

/** One route for each operation. */
export const operationRoutes: readonly Route[] = OPERATIONS.map(routeOf);

function routeOf(operation: Operation): Route {
  const { role, users, summary, input: schema, status, upload, respond, output = respond?.output } = operation;
  const [method, path] = operation.http.split(' ') as [Route['method'], string];
  const part = method === 'GET' || method === 'DELETE' || upload ? 'query' : 'body';
  const names = path.split('/').flatMap((segment) => (segment.startsWith(':') ? segment.slice(1) : []));

  async function run({ request, caller, tenant: { scope }, param }: GuardedCall): Promise<Response> {
    const { limits } = scope.core;
    const params = Object.fromEntries(names.map((name) => [name, param(name)]));
    const found = await operation.find?.(scope, params);
    const given = schema && (part === 'query' ? fromQuery(schema, queryOf(request)) : await readJson(request, limits));
    const input = schema && parseInput(part, schema, given);
    const content = upload && (await readText(request, limits.messageBytes));
    const invocation = { ...scope, params, remote: true, callerName: caller.name, signal: request.signal, content };
    const result = await perform(operation, invocation, found, input);
    return respond ? respond.make(scope, result) : Response.json(result ?? {}, { status });
  }

  const delivers = path.startsWith(SESSION) || path === '/v1/messages';
  const answer = delivers ? (call: GuardedCall) => run(call).catch(refuseIfFull) : run;
  return { method, path, role, users, summary, status, [part]: schema, response: output, run: answer };
}

/** A session's full inbox is the one limit that the same request can pass later. */
function refuseIfFull(error: unknown): never {
  const full = isPerdureError(error, 'limit_exceeded') && error.cause === 'full';
  throw full ? new HttpError(429, error.code, error.message) : error;
}
