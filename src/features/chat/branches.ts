// A chat keeps its id when a message is edited or a reply regenerated, and goes on in a fork, called a branch. The chat's
// first session is never changed, so an id always names the same log, and the same requests, for operators.
import { PerdureError } from '../../kernel/errors.js';
import { isRecord } from '../../kernel/json.js';
import type { NewSession, SessionRow } from '../../kernel/store.js';
import type { Parts } from '../../runtime/parts.js';

/** Kept in a branch's own settings. It holds the branch's `uid`, so a fork that copies the settings is no branch. */
export type BranchMark = { uid: string; chatUid: string; chatId: string; chatCreatedAt: number; number: number };

export function branchMarkOf({ uid, settings: { own } }: Pick<NewSession, 'uid' | 'settings'>): BranchMark | undefined {
  return isRecord(own.branch) && own.branch.uid === uid ? (own.branch as BranchMark) : undefined;
}

/** The id by which a page knows the chat that this session is, or is a branch of. */
export function chatIdOf(session: NewSession): string {
  return branchMarkOf(session)?.chatId ?? session.id;
}

/** The session in which the chat goes on: its latest branch, or the session itself. */
export async function latestBranch({ catalog }: Parts, session: SessionRow): Promise<SessionRow> {
  const numberOf = (each: SessionRow): number => {
    const mark = branchMarkOf(each);
    return mark?.chatUid === session.uid ? mark.number : 0;
  };
  const heirs = await catalog.branches(session.uid);
  return heirs.reduce((latest, each) => (numberOf(each) > numberOf(latest) ? each : latest), session);
}

/** A message to a session that its chat has left would start a turn that no page shows. */
export async function refuseIfLeft(parts: Parts, session: SessionRow): Promise<void> {
  const mark = branchMarkOf(session);
  const first = mark ? await parts.catalog.byUid(mark.chatUid) : session;
  const latest = first && (await latestBranch(parts, first));
  if (!latest || latest.uid === session.uid) return;
  throw new PerdureError(
    'conflict',
    `The chat "${chatIdOf(session)}" was edited or regenerated, and goes on in session "${latest.id}". Send the message there.`,
  );
}
