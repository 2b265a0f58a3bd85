import type { Event } from '../../kernel/events.js';
import { addUsage, noUsage } from '../../kernel/journal.js';
import { readEvents } from '../../kernel/pages.js';
import type { Segment, SessionRow } from '../../kernel/store.js';
import type { Parts } from '../../runtime/parts.js';
import { branchOf } from '../../trace/branch.js';
import { toState } from '../sessions/state.js';
import type { SessionDiff, SessionTree } from './api.js';
import { listCheckpoints } from './checkpoints.js';
import { withInheritedSummary } from './fork.js';

/** The whole family of a session, from its oldest ancestor that still exists. */
export async function familyOf(parts: Parts, member: SessionRow): Promise<SessionTree> {
  const { catalog } = parts;
  const trees = new Map<string, SessionRow[]>();
  async function describe(session: SessionRow): Promise<SessionTree> {
    const tree = trees.get(session.root) ?? (await catalog.tree(session.root));
    trees.set(session.root, tree);
    const { id, harness: agent, status, seq, summary, lineage } = await withInheritedSummary(parts, session);
    const heirs = await catalog.heirs(session.uid);
    const uids = new Set(heirs.map(({ uid }) => uid));
    const checkpoints = await listCheckpoints(parts, session);
    const forkedAt = lineage.at(-1)?.seq ?? null;
    const children = await Promise.all(tree.filter(({ parent }) => parent === session.uid).map(describe));
    const forks = await Promise.all(
      heirs.filter((heir) => !heir.lineage.some(({ uid }) => uids.has(uid))).map(describe),
    );
    // A summary that an earlier release wrote has no count of cached tokens.
    const usage = addUsage(noUsage(), summary.usage);
    return { id, agent, status, seq, usage, forkedAt, checkpoints, children, forks };
  }
  return describe(await originOf(parts, member));
}

async function originOf(parts: Parts, session: SessionRow, seen = new Set<string>()): Promise<SessionRow> {
  seen.add(session.uid);
  for (const uid of [session.root, ...session.lineage.map((segment) => segment.uid)]) {
    const elder = seen.has(uid) ? undefined : await parts.catalog.byUid(uid);
    if (elder?.tenant === session.tenant) return originOf(parts, elder, seen);
  }
  return session;
}

export async function diffSessions(parts: Parts, a: SessionRow, b: SessionRow): Promise<SessionDiff> {
  const reach = new Map(segmentsOf(a).map(({ uid, seq }) => [uid, seq]));
  const sharedSeq = Math.max(...segmentsOf(b).map(({ uid, seq }) => Math.min(seq, reach.get(uid) ?? 0)));
  const branches = [a, b].map(async (session) => {
    const { id, status, output } = toState(await withInheritedSummary(parts, session), []);
    return { id, status, output, ...(await branchOf(eventsOf(parts, session), sharedSeq)) };
  });
  return { sharedSeq, branches: await Promise.all(branches) };
}

function segmentsOf({ lineage, uid, seq }: SessionRow): Segment[] {
  return [...lineage, { uid, seq }];
}

async function* eventsOf({ store }: Parts, session: SessionRow): AsyncGenerator<Event> {
  for await (const events of readEvents(store, session, 0)) yield* events;
}
