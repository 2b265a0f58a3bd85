import type { SessionRow } from '../../kernel/store.js';
import type { Parts } from '../../runtime/parts.js';
import { actionHead, readActions } from '../../store/actions.js';
import { EVERY_TENANT } from '../../store/controls.js';
import { type Chain, findBreak } from '../../trace/chain.js';
import type { TenantScope } from '../operation.js';
import type { AuditHead, AuditVerdict } from './api.js';
import { auditedTrees } from './trees.js';

/** A log, and the way to read its end again. That gives undefined if it has been removed. */
interface NamedChain {
  log: string;
  chain: Chain;
  again(): Promise<Chain | undefined>;
}

/** Checks the hash chain of every log, or of one session's tree. */
export function verifyAudit(
  scope: TenantScope,
  session: string | undefined,
  anchors: readonly AuditHead[],
): Promise<AuditVerdict> {
  return verifyChains(chainsOf(scope, session), anchors);
}

async function* chainsOf(scope: TenantScope, session: string | undefined): AsyncGenerator<NamedChain> {
  if (session === undefined)
    for (const tenant of [EVERY_TENANT, scope.tenant]) yield await actionChain(scope.core, tenant);
  for await (const tree of auditedTrees(scope, session)) for (const row of tree) yield sessionChain(scope.core, row);
}

async function actionChain({ store: { database } }: Parts, tenant: string): Promise<NamedChain> {
  const again = async (): Promise<Chain> => ({
    ...(await actionHead(database, tenant)),
    read: (after, limit) => readActions(database, tenant, after, limit),
  });
  return { log: `operator:${tenant}`, chain: await again(), again };
}

/** A fork's chain runs through all that it inherits, so a prefix that only forks still hold is checked too. */
function sessionChain({ store, catalog }: Parts, session: SessionRow): NamedChain {
  const chainOf = (row: SessionRow): Chain => ({
    seq: row.seq,
    hash: row.head,
    read: (after, limit) => store.read(row, after, limit),
  });
  const again = (): Promise<Chain | undefined> => catalog.byUid(session.uid).then((row) => row && chainOf(row));
  return { log: `session:${session.id}`, chain: chainOf(session), again };
}

async function verifyChains(chains: AsyncIterable<NamedChain>, anchors: readonly AuditHead[]): Promise<AuditVerdict> {
  const anchored = new Map<string, Map<number, string>>();
  for (const { log, seq, hash } of anchors) anchored.set(log, (anchored.get(log) ?? new Map()).set(seq, hash));
  const problems: AuditVerdict['problems'] = [];
  const heads: AuditHead[] = [];
  for await (const { log, chain, again } of chains) {
    const broken = await findBreak(chain, anchored.get(log) ?? new Map());
    const [beyond] = await chain.read(chain.seq, 1);
    // A log may grow, or be removed, while it is read.
    const now = broken || beyond ? await again() : chain;
    if (!now) continue;
    anchored.delete(log);
    if (broken) problems.push({ log, ...broken });
    else if (beyond && beyond.seq > now.seq)
      problems.push({ log, seq: beyond.seq, problem: 'The event lies past the head of its log.' });
    else if (chain.seq > 0) heads.push({ log, seq: chain.seq, hash: chain.hash });
  }
  for (const log of anchored.keys()) problems.push({ log, seq: 1, problem: 'The log was anchored, and is gone.' });
  return { ok: problems.length === 0, problems, heads };
}
