import { never } from './clock.js';
import type { Ending } from './events.js';
import type { Harness } from './harness.js';
import { type Entry, type Journal, SUBKEY } from './journal.js';
import type { Json } from './json.js';
import { rehearse } from './rehearsal.js';
import { Scope } from './scope.js';
import { mayHaveRun, runStep, type StepCall, type StepOptions } from './step.js';
import type { SessionRow } from './store.js';

/** How to undo a step. `options` are the step's own: they settle a doubt about it, and its undoing is retried likewise. */
export interface Undo {
  run(result: Json | undefined, call: StepCall): unknown;
  options: Pick<StepOptions, 'effect' | 'timeoutMs' | 'retry' | 'reconcile'>;
}

/** Whether this session ran the step, or may have. What a fork inherits was done for another session. */
export function tookEffect(session: SessionRow, entry: Entry | undefined): boolean {
  if (!entry?.intent || entry.intent.seq <= (session.lineage.at(-1)?.seq ?? 0)) return false;
  return entry.outcome ? entry.outcome.data.error === undefined && !entry.outcome.data.reused : mayHaveRun(entry);
}

/** Whether a turn that is to end so has steps to undo first. Code that a person has refused cannot be replayed to learn how. */
export function mustCompensate(
  session: SessionRow,
  { open, entries }: Journal,
  scope: Pick<Scope, 'undos'> | undefined,
  { status }: Ending,
): boolean {
  if (!open || open.compensating || open.refusal !== undefined) return false;
  if (status !== 'failed' && status !== 'cancelled') return false;
  return [...entries].some(([key, entry]) => owesUndo(session, scope, key, entry));
}

function owesUndo(session: SessionRow, scope: Pick<Scope, 'undos'> | undefined, key: string, entry: Entry): boolean {
  return Boolean(entry.intent?.data.compensates || scope?.undos.has(key)) && tookEffect(session, entry);
}

/** Replays the turn to learn how its steps are undone, undoes them last first, and resolves to the turn's ending. */
export async function compensate<State>(scope: Scope<State>, harness: Harness<State>, ending: Ending): Promise<Ending> {
  const { environment, lease, writer, mailbox } = scope;
  const rehearsal = new Scope(environment, lease, writer, mailbox, { replays: true, mode: 'undo' });
  scope.onAbort((reason) => rehearsal.end(reason.message));
  await scope.strands.work(() => rehearse(rehearsal, harness));
  const mismatch = rehearsal.replay.mismatch() ?? rehearsal.replay.unreached();
  if (mismatch) {
    scope.replay.disagree({ ...mismatch, message: `The turn's steps are to be undone. ${mismatch.message}` });
    return never();
  }

  const endOf = (key: string): number => scope.entry(key)?.outcome?.seq ?? Number.MAX_SAFE_INTEGER;
  const undoable = [...writer.journal.entries].flatMap(([key, entry]) =>
    owesUndo(lease.session, rehearsal, key, entry) ? key : [],
  );
  const problems: string[] = [];
  for (const key of undoable.sort((a, b) => endOf(b) - endOf(a))) {
    const problem = await undoStep(scope, key, rehearsal.undos.get(key));
    // The earlier steps are undone all the same: leaving them would not mend this one.
    if (problem !== undefined) problems.push(`The step "${key}" could not be undone: ${problem}`);
  }
  if (problems.length === 0) return ending;
  const message = [...(ending.error ? [ending.error.message] : []), ...problems].join('\n');
  return { ...ending, error: { code: 'compensation_failed', message } };
}

/** Resolves to what went wrong, if anything did. */
async function undoStep(scope: Scope, key: string, undo: Undo | undefined): Promise<string | undefined> {
  const undoKey = `${key}${SUBKEY}undo`;
  const problemOf = ({ error }: { error?: unknown }): string | undefined => (error ? Object(error).message : undefined);
  const recorded = scope.entry(undoKey)?.outcome?.data;
  if (recorded) return problemOf(recorded);
  if (!undo) return 'this code has no "compensate" for it.';
  const { reconcile, ...rest } = undo.options;
  const done =
    scope.entry(key)?.outcome?.data ??
    (await runStep(scope, key, never, {
      reconcile,
      timeoutMs: rest.timeoutMs,
      labels: { tool: key },
      settleOnly: true,
    }));
  if (done.error !== undefined) return undefined;
  const result: Json | undefined = JSON.parse(JSON.stringify(done)).result;
  const labels = { tool: `undo ${key}`, undoes: key };
  const act = (call: StepCall): unknown => undo.run(result, call);
  return problemOf(await runStep(scope, undoKey, act, { ...rest, labels, intent: { args: result } }));
}
