import { auditEntries } from '../features/audit/entries.js';
import { AuditFilter } from '../features/audit/shapes.js';
import { OPERATIONS } from '../features/index.js';
import { fromLibrary } from '../features/input.js';
import { perform, type TenantScope } from '../features/operation.js';
import { SessionLog } from '../features/sessions/log.js';
import type { CallOptions, Route, Transport } from '../handles/transport.js';

const BY_ROUTE = new Map(OPERATIONS.map((operation) => [operation.http, operation]));

/** For these routes the library of 0.1.0 read only these fields, so programs may pass objects that have more. */
const ONLY_FIELDS: Partial<Record<Route, readonly string[]>> = {
  'GET /v1/evals': ['limit', 'cursor'],
  'GET /v1/boards/:board/finished': ['limit', 'cursor'],
};

/** Runs a tenant's operations in this process. Whoever holds the store may do anything, so no role is checked. */
export function localTransport(scope: TenantScope): Transport {
  async function call(
    route: Route,
    params: object,
    given?: object,
    { signal, content }: CallOptions = {},
  ): Promise<never> {
    const operation = BY_ROUTE.get(route);
    if (!operation) throw new Error(`No operation is defined for ${route}.`);
    const only = ONLY_FIELDS[route];
    const fields = only ? Object.fromEntries(only.map((field) => [field, Object(given)[field]])) : given;
    const input = operation.input && fromLibrary(operation.name, operation.input, fields === undefined ? {} : fields);
    const found = operation.find && (await operation.find(scope, params));
    // `Transport` gives the result the type that the route's own definition has.
    return perform(operation, { ...scope, params, remote: false, signal, content }, found, input) as never;
  }

  return {
    repeats: false,
    call,
    callOnce: call,
    freshId: () => undefined,
    settled: (id, options) => new SessionLog(scope, id).settled(options),
    events: (id, options) => new SessionLog(scope, id).positionedEvents(options),
    async *auditEntries(filter) {
      yield* auditEntries(scope, fromLibrary('audit.entries', AuditFilter, filter));
    },
  };
}
