import { randomUUID } from 'node:crypto';
import { isPerdureError, messageOf, PerdureError } from '../../kernel/errors.js';
import { isRecord, toJson } from '../../kernel/json.js';
import type { ToolCall } from '../../tool/tool.js';
import type { Command, CommandResult, Sandbox } from '../backend.js';
import { SandboxRequests } from '../events.js';
import type { SandboxLease, SandboxPool } from '../pool.js';
import type { CallFiles } from '../workspace/call-files.js';
import { Quota } from '../workspace/quota.js';
import { changedPaths, restore } from '../workspace/restore.js';
import { type Stamps, scan } from '../workspace/scan.js';
import { EMPTY } from '../workspace/tree.js';
import type { Revision } from '../workspace/workspaces.js';

const UNDONE = 'The files are as they were before the command.';

/** What the model is told of a command. */
export type CommandOutput = Pick<CommandResult, 'exitCode' | 'stdout' | 'stderr'>;

/**
 * The last command whose result committed, and the files that it left. A sandbox is used again only if that was its
 * own last command, so one that a crash cut leaves no trace, on disk or in memory.
 */
type LastRun = { id: string; files: string | undefined };

const held = new WeakMap<Sandbox, { revision: Revision; stamps: Stamps }>();

/** Runs a command on the session's files, and stores what it changed. `memo` names this pool's `LastRun`. */
export async function runCommand(
  { pool, memo }: { pool: SandboxPool; memo: string },
  files: CallFiles,
  call: ToolCall,
  command: Command,
): Promise<CommandOutput> {
  const lease = await leaseWith(pool, files, call, lastRunOf(call.memo.get(memo)));
  try {
    const { sandbox } = lease;
    const { exceeded, requests, exitCode, stdout, stderr } = await sandbox.run(command).catch(cutOff);
    if (requests?.length) call.turn.record(SandboxRequests({ requests: toJson(requests) ?? [] }));
    const refusal = sandbox.alive
      ? await store(sandbox, files, call.signal)
      : (exceeded?.message ?? 'Its sandbox ended.');
    if (refusal === undefined) {
      const run = { id: randomUUID(), files: files.revision.id ?? null };
      call.memo.set(memo, run);
      lease.release(run.id);
    }
    const problem = refusal === undefined ? exceeded?.message : `${refusal} ${UNDONE}`;
    if (problem === undefined) return { exitCode, stdout, stderr };
    const output = JSON.stringify({ stdout: tail(stdout), stderr: tail(stderr) });
    throw new PerdureError('limit_exceeded', `${problem} The end of its output: ${output}`);
  } finally {
    void lease.discard();
  }
}

async function leaseWith(
  pool: SandboxPool,
  { revision, workspaces, limits }: CallFiles,
  { turn, signal }: ToolCall,
  last: LastRun | undefined,
): Promise<SandboxLease> {
  const fill = (dir: string): Promise<void> => {
    new Quota(limits).addAll(revision.root);
    return restore(dir, EMPTY, revision.root, workspaces, signal);
  };
  // Ready Pods may have gone with their node. Nothing has run in them, so the next is simply tried.
  const acquire = (version?: string, spare = pool.counts.ready): Promise<SandboxLease> =>
    pool.acquire(turn.session.uid, { version, restore: fill, signal }).catch((error) => {
      if (spare > 0 && isPerdureError(error, 'closed')) return acquire(version, spare - 1);
      throw error;
    });
  const lease = await acquire(last?.id);
  if (lease.origin === 'new' || last?.files === revision.id) return lease;
  // The file tools have made changes since. Adding just those keeps the sandbox's processes.
  try {
    const { sandbox } = lease;
    const { root } = held.get(sandbox)?.revision ?? (await workspaces.load(last?.files));
    await restore(sandbox.workspace, root, revision.root, workspaces, signal);
    await sandbox.push?.(changedPaths(root, revision.root));
    return lease;
  } catch {
    await lease.discard();
    return acquire();
  }
}

/** Resolves to the reason if the files are past a limit, and so were not stored. */
async function store(sandbox: Sandbox, files: CallFiles, signal: AbortSignal): Promise<string | undefined> {
  const { revision: base, workspaces, limits } = files;
  const stamps = held.get(sandbox)?.stamps ?? new WeakMap();
  try {
    await sandbox.pull?.();
    const draft = workspaces.draft(base);
    const root = await scan(sandbox.workspace, draft, { limits, signal, previous: { root: base.root, stamps } });
    const revision = await draft.finish(root);
    held.set(sandbox, { revision, stamps });
    files.advance(revision);
    return undefined;
  } catch (error) {
    return isPerdureError(error, 'limit_exceeded') ? error.message : cutOff(error);
  }
}

/** As after a crash: a command without a network runs again, and one with a network is in doubt. */
function cutOff(error: unknown): never {
  if (isPerdureError(error, 'invalid_input')) throw error;
  throw new PerdureError('outcome_unknown', `The command was cut off: ${messageOf(error)} ${UNDONE}`, { cause: error });
}

function lastRunOf(value: unknown): LastRun | undefined {
  if (!isRecord(value) || typeof value.id !== 'string') return undefined;
  return { id: value.id, files: typeof value.files === 'string' ? value.files : undefined };
}

function tail(text: string): string {
  return text.length > 4000 ? `…${text.slice(-4000)}` : text;
}
