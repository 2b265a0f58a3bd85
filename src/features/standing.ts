import { randomUUID } from 'node:crypto';
import { never } from '../kernel/clock.js';
import { PerdureError } from '../kernel/errors.js';
import { Folds } from '../kernel/folds.js';
import type { Fold } from '../kernel/harness.js';
import type { Json } from '../kernel/json.js';
import type { SessionRow } from '../kernel/store.js';
import type { Core } from '../runtime/core.js';
import { unknownName } from '../team/assignment.js';
import { isStanding, type Standing, standingId } from '../team/standing.js';
import { isStorable } from './accept.js';
import { createOnce, newRoot } from './sessions/create.js';

export type StandingKind = 'board' | 'schedule';

/** Starts the boards and schedules that a full worker was given, or brings them up to date with their definitions. */
export async function startStanding(core: Core, tenant: string): Promise<void> {
  const { worker, agents = [] } = core.options;
  if (!core.worker || (typeof worker === 'object' && worker.onDemand)) return;
  for (const definition of agents.filter(isStanding)) {
    const others = await core.store.database.all<{ tenant: string }>(
      'select tenant from perdure.sessions where tenant in (select name from perdure.tenants) and id = ? and tenant <> ?',
      [standingId(definition.kind, definition.name), tenant],
    );
    const starts = [{ tenant }, ...others].map((each) => open(core, each.tenant, definition));
    // One that is turned off, or whose id is taken, must not keep the worker from its other work.
    await Promise.all(starts.map((start) => start.catch((error) => core.report(error))));
  }
}

/** Starts one in any tenant. This process must have its definition. */
export async function openStanding(core: Core, tenant: string, kind: StandingKind, name: string): Promise<void> {
  const known = [...core.registry.all.values()].filter(isStanding).filter((each) => each.kind === kind);
  const definition = known.find((each) => each.name === name);
  if (definition) return open(core, tenant, definition);
  throw new PerdureError(
    'not_found',
    unknownName(
      kind,
      String(name),
      known.map((each) => each.name),
    ),
  );
}

async function open(core: Core, tenant: string, { kind, name, opening }: Standing): Promise<void> {
  const first = { id: 'start', body: { kind: 'message', input: opening } } as const;
  const { session, created } = await createOnce(core, newRoot(core, tenant, name, standingId(kind, name), {}), [first]);
  if (!created) await reopen(core, session.uid, kind, opening);
}

/** A board whose turn is under way is open already, and would never read the message. */
export async function reopen({ store }: Core, uid: string, kind: string, input: Json): Promise<void> {
  await store.deliver(
    uid,
    { id: `open:${randomUUID()}`, body: { kind: 'message', input } },
    { ifIdle: kind === 'board' },
  );
}

export async function findStanding(core: Core, tenant: string, kind: StandingKind, name: string): Promise<SessionRow> {
  const found = isStorable(name) ? await core.store.find(tenant, standingId(kind, name)) : undefined;
  if (found?.harness === name) return found;
  const names = (await listStanding(core, tenant, kind)).map(({ harness }) => harness);
  throw new PerdureError(
    'not_found',
    `${unknownName(kind, String(name), names)} A ${kind} starts when a worker that has it does.`,
  );
}

export async function listStanding(
  { store, catalog }: Core,
  tenant: string,
  kind: StandingKind,
): Promise<SessionRow[]> {
  const rows = await store.database.all<{ uid: string }>(
    'select uid from perdure.sessions where tenant = ? and id > ? and id < ? and id = ? || harness order by id',
    [tenant, `${kind}:`, `${kind};`, `${kind}:`],
  );
  return (await Promise.all(rows.map(({ uid }) => catalog.byUid(uid)))).flatMap((row) => row ?? []);
}

/** Folds a log as its worker would, from the same snapshot, so that reading needs neither a worker nor the definition. */
export async function readFold<State>({ store }: Core, row: SessionRow, fold: Fold<State>): Promise<State> {
  return (await Folds.restore(store, row, { name: row.harness, fold, replays: false, run: never })).state;
}
