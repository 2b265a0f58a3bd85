import { isRecord } from '../kernel/json.js';
import { checkKeys } from '../kernel/options.js';
import { parseEvent } from '../kernel/pages.js';
import type { SessionRow } from '../kernel/store.js';
import { actionHead, readActions } from '../store/actions.js';
import { EVERY_TENANT } from '../store/controls.js';
import { rootsOf } from '../store/sessions/trees.js';
import { AUDIT_KINDS, type AuditEntry, AuditFold, type AuditKind, operatorEntry } from '../trace/audit.js';
import { TimeMerge } from '../trace/time-merge.js';
import { acceptChoice, acceptTime, invalid } from './accept.js';
import {
  type AuditHead,
  type AuditVerdict,
  actionChain,
  type NamedChain,
  sessionChain,
  verifyChains,
} from './audit-verify.js';
import type { Core } from './core.js';
import { ownEvents, subtreeOf } from './own-events.js';
import { LocalSession } from './session.js';

export interface AuditFilter {
  /** This session and its descendants. */
  session?: string;
  tool?: string;
  /** What this person, key or agent did or allowed. */
  actor?: string;
  kind?: AuditKind;
  /** At or after this time. */
  since?: Date | number;
  /** Before this time. */
  until?: Date | number;
}

const PAGE_ACTIONS = 200;
// A worker's idea of the store's time can run a little ahead, so an event may seem later than its session's last change.
const SKEW_MS = 60_000;

/** Who did what in one tenant, read from its sessions' logs and from the record of operators' actions. */
export class Audit {
  readonly #core: Core;
  readonly #tenant: string;

  /** @internal */
  constructor(core: Core, tenant: string) {
    this.#core = core;
    this.#tenant = tenant;
  }

  /** Oldest first, read as they are taken. */
  async *entries(filter: AuditFilter = {}): AsyncGenerator<AuditEntry> {
    checkKeys('The audit filter', filter, ['session', 'tool', 'actor', 'kind', 'since', 'until']);
    const { session, tool, actor } = filter;
    const kind = filter.kind === undefined ? undefined : acceptChoice('kind', filter.kind, AUDIT_KINDS);
    const since = acceptTime('since', filter.since) ?? 0;
    const until = acceptTime('until', filter.until) ?? Number.MAX_SAFE_INTEGER;
    const wanted = (entry: AuditEntry): boolean =>
      entry.time >= since &&
      entry.time < until &&
      (kind === undefined || entry.kind === kind) &&
      (tool === undefined || entry.tool === tool) &&
      (actor === undefined || entry.actor === actor || entry.allowedBy === actor);

    const merge = new TimeMerge<AuditEntry>();
    const concerns = (entry: AuditEntry): boolean => wanted(entry) && (session ?? entry.sessionId) === entry.sessionId;
    for (const tenant of [EVERY_TENANT, this.#tenant]) await merge.add(this.#ofOperators(tenant, concerns));
    for await (const tree of kind === 'operator' ? [] : this.#trees(session)) {
      // Trees come oldest first, so all that is older than this one can go out before it is opened.
      yield* merge.before(tree[0]?.createdAt ?? 0);
      for (const row of tree) if (row.updatedAt + SKEW_MS >= since) await merge.add(this.#ofSession(row, wanted));
    }
    yield* merge.before(Number.POSITIVE_INFINITY);
  }

  /** Checks the hash chain of every log, or of one session's tree. `anchors` are the `heads` of an earlier verdict. */
  async verify(options: { session?: string; anchors?: readonly AuditHead[] } = {}): Promise<AuditVerdict> {
    checkKeys('audit.verify', options, ['session', 'anchors']);
    const { session, anchors = [] } = options;
    if (!Array.isArray(anchors) || !anchors.every(isHead))
      throw invalid('The anchors must be the "heads" of an earlier verdict: a list of { log, seq, hash }.');
    return verifyChains(this.#chains(session), anchors);
  }

  async *#chains(session: string | undefined): AsyncGenerator<NamedChain> {
    if (session === undefined)
      for (const tenant of [EVERY_TENANT, this.#tenant]) yield await actionChain(this.#core, tenant);
    for await (const tree of this.#trees(session)) for (const row of tree) yield sessionChain(this.#core, row);
  }

  async *#trees(session: string | undefined): AsyncGenerator<SessionRow[]> {
    const core = this.#core;
    if (session !== undefined) yield await subtreeOf(core, await new LocalSession(core, this.#tenant, session).row());
    else for await (const root of rootsOf(core.store.database, this.#tenant)) yield await core.catalog.tree(root);
  }

  async *#ofSession(row: SessionRow, wanted: (entry: AuditEntry) => boolean): AsyncGenerator<AuditEntry> {
    const fold = new AuditFold(row.id, row.harness);
    for await (const event of ownEvents(this.#core, row)) {
      const entry = fold.next(event);
      if (entry && wanted(entry)) yield entry;
    }
  }

  async *#ofOperators(tenant: string, wanted: (entry: AuditEntry) => boolean): AsyncGenerator<AuditEntry> {
    const { database } = this.#core.store;
    const { seq } = await actionHead(database, tenant);
    for (let after = 0; after < seq; after += PAGE_ACTIONS)
      yield* (await readActions(database, tenant, after, PAGE_ACTIONS))
        .map((row) => operatorEntry(parseEvent(row)))
        .filter(wanted);
  }
}

function isHead(head: unknown): boolean {
  return isRecord(head) && typeof head.log === 'string' && Number.isInteger(head.seq) && typeof head.hash === 'string';
}
