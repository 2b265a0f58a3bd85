import { PerdureError } from '../../kernel/errors.js';
import type { SessionRow } from '../../kernel/store.js';
import { didYouMean } from '../../kernel/suggest.js';
import type { Parts } from '../../runtime/parts.js';
import { Records } from '../../store/records.js';
import { acceptCount, acceptName, invalid } from '../accept.js';
import type { Checkpoint } from '../sessions/api.js';

/** A checkpoint is a name kept beside the log, so making one needs no worker and changes no session. */
function checkpointsOf({ store }: Parts): Records<Checkpoint> {
  return new Records(store.database, 'checkpoint');
}

export async function addCheckpoint(
  parts: Parts,
  session: SessionRow,
  name: string,
  at: number | undefined,
): Promise<Checkpoint> {
  if (/^\d+$/.test(acceptName('checkpoint', name)))
    throw invalid(`The checkpoint name "${name}" would read as a sequence number. Put a letter in it.`);
  const checkpoint = { name, seq: await forkPoint(parts, session, at) };
  const key = `${session.uid}/${name}`;
  const records = checkpointsOf(parts);
  if (
    (await records.add(session.tenant, key, checkpoint)) ||
    (await records.get(session.tenant, key))?.seq === checkpoint.seq
  )
    return checkpoint;
  throw new PerdureError('conflict', `Session "${session.id}" already has a checkpoint "${name}", at another event.`);
}

export async function listCheckpoints(parts: Parts, { tenant, uid }: SessionRow): Promise<Checkpoint[]> {
  return (await checkpointsOf(parts).list(tenant, `${uid}/`)).map(({ value }) => value).sort((a, b) => a.seq - b.seq);
}

/** The sequence number that `at` stands for: its own, a checkpoint's, or by default the latest. */
export async function forkPoint(parts: Parts, parent: SessionRow, at: number | string | undefined): Promise<number> {
  if (parent.seq === 0) throw invalid(`Session "${parent.id}" has no events yet, so there is nothing to fork.`);
  if (typeof at !== 'string') return acceptCount('at', at ?? parent.seq, 1, parent.seq);
  if (/^-?\d+$/.test(at)) return acceptCount('at', Number(at), 1, parent.seq);
  const checkpoints = await listCheckpoints(parts, parent);
  const found = checkpoints.find(({ name }) => name === at);
  if (found) return found.seq;
  throw new PerdureError(
    'not_found',
    `Session "${parent.id}" has no checkpoint "${at}".${didYouMean(
      at,
      checkpoints.map(({ name }) => name),
    )}`,
  );
}
