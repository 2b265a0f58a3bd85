// What the logs of a finished run must show.
import { SAFE } from './ledger.mjs';

// A denial, a spent budget, a doubt marked as failed or refused code can fail a turn, and nothing else should.
export const EXPECTED = [
  'child_failed',
  'denied',
  'marked_failed',
  'timeout',
  'transient',
  'poison',
  'interrupted',
  'code_changed',
  'compensation_failed',
];
const FATAL_CRASHES = 5;

export function checkTurns(run, id, log) {
  let winners = new Set();
  /** The steps of this turn that the session ran and has yet to undo. */
  let owed = new Set();
  const undoable = new Set();
  for (const { type, data } of log) {
    if (type === 'turn.started') winners = new Set();
    if (type === 'turn.started' || type === 'session.forked') owed = new Set();
    if (type === 'step.started' && data.key.startsWith('won-by-') && winners.add(data.key).size > 1)
      run.violation(`A race in ${id} ended differently in a replay.`);
    if (type === 'step.started' && data.compensates) undoable.add(data.key);
    if (type === 'step.completed' && undoable.delete(data.key) && !data.error) owed.add(data.key);
    if (type === 'step.completed' && data.undoes) {
      if ([...owed].at(-1) !== data.undoes) run.violation(`Promise 8: ${id} undid "${data.undoes}" out of turn.`);
      owed.delete(data.undoes);
      run.count('compensations');
    }
    if (type === 'turn.resumed' && data.recovered) run.count('takeovers');
    if (type === 'turn.retried') run.count('retries');
    if (data.settledBy === 'late outcome') run.count('late outcomes');
    if (type === 'session.held') run.count(`${data.reason} holds`);
    if (type === 'session.held' && data.reason === 'code_changed' && SAFE.includes(run.change))
      run.violation(`Promise 8: ${id} was held, though the change was "${run.change}": ${data.message}`);
    if (type === 'turn.ended') checkEnding(run, id, data, owed);
  }
}

function checkEnding(run, id, { status, error }, owed) {
  if (status === 'failed' && !EXPECTED.includes(error.code)) run.violation(`A turn of ${id} failed: ${error.message}`);
  const { crashes = 0, pauses = 0 } = run.counts;
  if (error?.code === 'poison' && crashes + pauses < FATAL_CRASHES && run.stormErrorRate === 0)
    run.violation(`Promise 8: ${id} was blamed for crashes that were outages.`);
  if (error?.code === 'transient' && run.outageSeconds > 60)
    run.violation(`Promise 8: an outage failed a turn of ${id}: ${error.message}`);
  const excused = status === 'completed' || ['code_changed', 'poison'].includes(error?.code);
  if (!excused && owed.size > 0)
    run.violation(`Promise 8: a turn of ${id} was ${status} without undoing ${[...owed]}.`);
}
