import type { Lease } from './lease.js';
import type { Lifecycle } from './lifecycle.js';
import type { Mailbox } from './mailbox.js';
import { lastTurnOf, planRetry } from './retry.js';
import type { Store } from './store.js';
import type { Writer } from './writer.js';

interface Stay<State> {
  store: Store;
  lease: Lease;
  lifecycle: Lifecycle;
  mailbox: Mailbox;
  writer: Writer<State>;
}

/** Acts on the inbox's retries. True if a turn was reopened: the session has then been released, to be restored without its failure. */
export async function takeRetries<State>(stay: Stay<State>, replays: boolean): Promise<boolean> {
  const { store, lease, lifecycle, mailbox, writer } = stay;
  for (const item of mailbox.list('retry')) {
    const { open } = writer.journal;
    // A child that is still undoing its steps answers its parent afterwards.
    if (open && item.body.replyTo) return false;
    if (!open && !mailbox.mayStartTurn) return false;
    if (open || !lifecycle.mayRetry(item.body)) {
      mailbox.take(item);
      lifecycle.answerRetry(item.body, item.id);
      continue;
    }
    await writer.flush();
    const turn = await lease.persist(() => lastTurnOf(store, { ...lease.session, seq: writer.seq }));
    if (!turn) return true;
    mailbox.take(item);
    const inheritedSeq = lease.session.lineage.at(-1)?.seq ?? 0;
    lifecycle.retryTurn(item.body, planRetry(turn, replays, inheritedSeq));
    await writer.release({ status: 'running', wakeAt: lease.now(), seen: mailbox.seen }, false);
    return true;
  }
  return false;
}
