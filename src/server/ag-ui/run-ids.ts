// A request that is sent again and one that regenerates a reply differ only in their `runId`, so a chat remembers those.
import { branchMarkOf } from '../../features/chat/branches.js';
import type { TenantScope } from '../../features/operation.js';
import { digest } from '../../kernel/ids.js';
import type { SessionRow } from '../../kernel/store.js';
import { pairKey } from '../../store/database.js';
import { Records } from '../../store/records.js';

const KIND = 'ag-ui-run';

/** A run, and the user's message that came last in its request. */
type RunKey = { runId: string; messageId: string };

export async function rememberRun({ core, tenant }: TenantScope, row: SessionRow, run: RunKey): Promise<void> {
  await new Records<true>(core.store.database, KIND).add(tenant, keyOf(row, run), true);
}

export async function wasServed({ core, tenant }: TenantScope, row: SessionRow, run: RunKey): Promise<boolean> {
  return (await new Records<true>(core.store.database, KIND).get(tenant, keyOf(row, run))) === true;
}

/** All branches of a chat share the records of its first session, which are removed with it. */
function keyOf(row: SessionRow, { runId, messageId }: RunKey): string {
  return pairKey(branchMarkOf(row)?.chatUid ?? row.uid, digest(runId, messageId));
}
