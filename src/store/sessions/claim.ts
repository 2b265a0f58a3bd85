import { AGENT_CAUSE, type Claimed, type ClaimQuery, type Claims, SUSPECT_CRASHES } from '../../kernel/store.js';
import { switchedOff } from '../controls.js';
import type { Database, Dialect, Parameter, Sql } from '../database.js';
import { RESERVED_FOR_OTHER } from '../fleet.js';
import { byPriority, type FindDue, type Passes } from './priority.js';
import { type SessionColumns, toSessionRow } from './rows.js';
import { bisect, crashesOf } from './suspects.js';

type DueTenant = { name: string; max_running: number | null; oldest: number; prioritised: number | null };

interface Filter {
  text: string;
  parameters: Parameter[];
}

/** Leases due sessions to a worker, sharing its slots evenly between tenants. */
export async function claim(database: Database, query: ClaimQuery, passes: Passes): Promise<Claims> {
  const filter = filterOf(query);
  // An idle worker's poll ends with this read, and takes no lock.
  const tenants = await database.all<DueTenant>(
    `select *, (select 1 from perdure.sessions where tenant = due.name and priority <> 0 and due_at <= NOW_MS
       order by priority desc limit 1) as prioritised from (
       select name, max_running,
         (select due_at from perdure.sessions where tenant = tenants.name and due_at <= NOW_MS and ${filter.text} order by due_at limit 1) as oldest
       from perdure.tenants where not ${switchedOff('tenants.name', "'tenant'")}
     ) due where oldest is not null order by oldest, name`,
    filter.parameters,
  );
  if (tenants.length === 0) return { claimed: [], suspectsDue: false, now: 0 };

  return database.transaction(async (sql, now) => {
    const queues = new Map<string, SessionColumns[]>();
    const room = await roomOf(sql, database.dialect, tenants, now);
    const loadOf = (tenant: string): number => query.load?.get(tenant) ?? 0;
    const passesAfter = new Map<string, number>();
    for (const { name, prioritised } of tenants.toSorted((a, b) => loadOf(a.name) - loadOf(b.name))) {
      const limit = Math.min(query.limit, room.get(name) ?? query.limit);
      if (limit <= 0 || queues.size === query.limit) continue;
      const find: FindDue = (condition, order, most) =>
        sql.all<SessionColumns>(
          `select * from perdure.sessions where tenant = ? and due_at <= ? and ${condition} and ${filter.text} order by ${order} limit ? ${database.dialect.lockOrSkip}`,
          [name, now, ...filter.parameters, most],
        );
      let due = await find('1 = 1', 'due_at', limit);
      if (prioritised) {
        const ordered = await byPriority(find, due, { limit, now, passes: passes.get(name) ?? 0 });
        for (const each of ordered) passesAfter.set(each.session.uid, each.passes);
        due = ordered.map(({ session }) => session);
      }
      if (due.length > 0) queues.set(name, due);
    }
    const chosen = shareOut([...queues], loadOf, query.limit);
    const blamed = chosen.map((session) => ({ ...session, crashes: crashesOf(session) }));
    const taken = query.suspects
      ? await bisect(sql, await groupOf(sql, database.dialect, chosen[0], filter, now), query.limit)
      : blamed.filter(({ crashes }) => crashes < SUSPECT_CRASHES);
    for (const { uid, tenant } of taken) {
      const count = passesAfter.get(uid);
      if (count) passes.set(tenant, count);
      else passes.delete(tenant);
    }
    const claimed = taken.map((session) => leaseOf(session, now));
    const lease = { owner: query.owner, due_at: now + query.leaseMs, status: 'running', commits: 0 };
    await sql.update(
      'sessions',
      'uid',
      claimed.map(({ uid, epoch, crashes }) => ({ uid, epoch, crashes, ...lease })),
    );
    return { claimed, suspectsDue: !query.suspects && taken.length < chosen.length, now };
  });
}

function filterOf({ owner, harnesses, roots, suspects, noTakeovers, own }: ClaimQuery): Filter {
  const conditions = [
    'harness in (?)',
    `not ${switchedOff('sessions.tenant', "'agent:' || sessions.harness")}`,
    // One that was handed off needs that agent as well.
    `(held is null or held not like '${AGENT_CAUSE}%' or (held in (?) and not ${switchedOff('sessions.tenant', 'sessions.held')}))`,
    `not ${RESERVED_FOR_OTHER}`,
  ];
  const parameters: Parameter[] = [harnesses, harnesses.map((name) => AGENT_CAUSE + name), owner];
  if (own?.length) {
    conditions.push('(owner is null or not (uid in (?)))');
    parameters.push(own);
  }
  if (roots) conditions.push('root in (?)');
  if (suspects) conditions.push(`crashes + (case when owner is null then 0 else 1 end) >= ${SUSPECT_CRASHES}`);
  if (noTakeovers) conditions.push('owner is null');
  return { text: conditions.join(' and '), parameters: roots ? [...parameters, roots] : parameters };
}

/** The suspects that were on the same worker as `first` when it died. */
async function groupOf(
  sql: Sql,
  dialect: Dialect,
  first: SessionColumns | undefined,
  filter: Filter,
  now: number,
): Promise<SessionColumns[]> {
  if (!first) return [];
  return sql.all<SessionColumns>(
    `select * from perdure.sessions
     where tenant in (select name from perdure.tenants where not ${switchedOff('tenants.name', "'tenant'")})
       and due_at <= ? and coalesce(owner, '') = ? and ${filter.text} order by uid ${dialect.lockOrSkip}`,
    [now, first.owner ?? '', ...filter.parameters],
  );
}

/** How many more sessions each limited tenant may run. Its row is locked, so that two workers cannot both take the last place. */
async function roomOf(
  sql: Sql,
  dialect: Dialect,
  tenants: readonly DueTenant[],
  now: number,
): Promise<Map<string, number>> {
  const names = tenants.filter(({ max_running }) => max_running !== null).map(({ name }) => name);
  if (names.length === 0) return new Map();
  await sql.all(`select name from perdure.tenants where name in (?) order by name ${dialect.lock}`, [names]);
  const rows = await sql.all<{ name: string; room: number }>(
    `select name, max_running - (select count(*) from perdure.sessions where tenant = tenants.name and due_at > ? and owner is not null) as room
     from perdure.tenants where name in (?) and max_running is not null`,
    [now, names],
  );
  return new Map(rows.map(({ name, room }) => [name, room]));
}

/** Each slot goes to the tenant that would then have fewest, and among equals to the session that has waited longest. */
function shareOut(
  queues: [string, SessionColumns[]][],
  loadOf: (tenant: string) => number,
  slots: number,
): SessionColumns[] {
  return queues
    .flatMap(([tenant, due]) => due.map((session, place) => ({ session, load: loadOf(tenant) + place })))
    .sort((a, b) => a.load - b.load || (a.session.due_at ?? 0) - (b.session.due_at ?? 0))
    .slice(0, slots)
    .map(({ session }) => session);
}

function leaseOf(columns: SessionColumns, now: number): Claimed {
  return {
    uid: columns.uid,
    epoch: columns.epoch + 1,
    session: toSessionRow({ ...columns, status: 'running' }),
    crashes: columns.crashes,
    takeover: columns.owner !== null,
    dueAt: columns.due_at ?? now,
  };
}
