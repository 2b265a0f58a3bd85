import { isPassing, isRecord, type Json, messageOf, type Outcome, passing, type StepCall, toJson } from '../adapter.js';
import { connectBefore, isFinished, pauseSeconds, REQUEST_SECONDS, type Setup, type Turn } from './contact.js';
import { ask } from './question.js';
import type { Outgoing } from './remote.js';
import { parseReport, type Report, TURNED_AWAY } from './report.js';

// An agent that ignores `returnImmediately` answers only when its task is done.
const SEND_SECONDS = 300;
/** How many looks in a row may fail before the agent counts as down. At the default pace that is about a quarter of an hour. */
const MOST_FAILURES = 40;
/** How many looks may show the question that was just answered before it counts as asked again. */
const STALE_POLLS = 10;
/** The turn's error code for each bad end of a task. */
const FAILED = new Map([
  ['failed', 'remote_failed'],
  ['rejected', 'remote_rejected'],
  ['canceled', 'remote_cancelled'],
  ['lost', 'remote_lost'],
]);

/** One turn is one remote task. What is learnt of it is recorded as steps, so a resume goes on from the last that was recorded. */
export async function runTask(turn: Turn, setup: Setup): Promise<Json> {
  let report = await send(turn, setup, { value: turn.input, contextId: contextOf(turn) });
  const answered = new Set<string | undefined>();
  for (let polls = 0, failures = 0; report.state !== 'completed'; ) {
    keepContext(turn, report);
    const { state, taskId = '', said, output, mark } = report;
    const code = FAILED.get(state);
    if (code) return fail(turn, code, `The task of "${setup.name}" ended as ${state}. ${said ?? ''}`, output);
    // A task may go on showing a question for a while after it has been answered.
    const stale = answered.has(mark) && polls < STALE_POLLS;
    if (state.endsWith('_required') && !stale) {
      report = await reply(turn, setup, report);
      answered.add(mark);
      polls = 0;
      continue;
    }
    await turn.sleep(turn.key('pause'), { seconds: pauseSeconds(setup, polls++) });
    const { result, error } = await poll(turn, setup, taskId, failures >= MOST_FAILURES);
    failures = error ? failures + 1 : 0;
    if (!error) report = parseReport(result);
  }
  keepContext(turn, report);
  return report.output ?? null;
}

/** Asks a person until the agent takes their answer, since a refused one leaves its task waiting. */
async function reply(turn: Turn, setup: Setup, asking: Report): Promise<Report> {
  const task = { taskId: asking.taskId ?? '', contextId: asking.contextId };
  for (let problem = ''; ; ) {
    const heard = await ask(turn, setup, asking, problem);
    if ('movedOn' in heard) return heard.movedOn;
    const { value } = heard;
    const { result, error } = await deliver(turn, setup, { ...task, value });
    if (!error) return result === undefined || result === null ? { ...task, state: 'working' } : parseReport(result);
    const now = await poll(turn, setup, task.taskId);
    if (!now.error && !parseReport(now.result).state.endsWith('_required')) return parseReport(now.result);
    problem = `The answer was not taken: ${error.message}\n`;
  }
}

/** An agent that is `down` must first answer outside any step, so that a long outage adds nothing to the log. */
async function poll(turn: Turn, setup: Setup, taskId: string, down = false): Promise<Outcome> {
  const key = turn.key('poll');
  const connect = await connectBefore(turn, key, setup.connect);
  const look = async ({ signal }: Pick<StepCall, 'signal'>): Promise<Report> => (await connect()).get(taskId, signal);
  if (down && !isFinished(turn, key)) {
    try {
      await turn.work(() => look({ signal: AbortSignal.timeout(REQUEST_SECONDS * 1000) }));
    } catch (error) {
      const message = `Task ${taskId} of "${setup.name}" could not be read, and may still be running. ${messageOf(error)}`;
      if (isPassing(error)) throw unreachable(message);
      return fail(turn, 'remote_unreachable', message);
    }
  }
  return turn.step(key, look, { effect: 'read', timeoutSeconds: REQUEST_SECONDS });
}

async function send(turn: Turn, setup: Setup, message: Omit<Outgoing, 'messageId'>): Promise<Report> {
  const { result, error } = await deliver(turn, setup, message);
  return error
    ? fail(turn, error.code, `"${setup.name}" did not take the message. ${error.message}`)
    : parseReport(result);
}

/** A message that is turned away ends this run with a passing error. The replay then sends it under the next key. */
async function deliver(turn: Turn, setup: Setup, message: Omit<Outgoing, 'messageId'>): Promise<Outcome> {
  for (;;) {
    const key = turn.key('send');
    const replayed = isFinished(turn, key);
    const connect = await connectBefore(turn, key, setup.connect);
    const outcome = await sendOnce(turn, { ...setup, connect }, key, message);
    if (outcome.error?.code !== TURNED_AWAY) return outcome;
    if (!replayed) throw unreachable(`"${setup.name}" did not take the message. ${outcome.error.message}`);
  }
}

/** The message's id is the step's idempotency key, by which a send that was cut off is looked for before anything else. */
function sendOnce(turn: Turn, setup: Setup, key: string, message: Omit<Outgoing, 'messageId'>): Promise<Outcome> {
  async function act({ idempotencyKey, signal }: StepCall): Promise<Report> {
    const remote = await setup.connect();
    const report = await remote.send({ ...message, messageId: idempotencyKey }, SEND_SECONDS * 1000, signal);
    const cancelled = turn.signal.aborted && /cancelled/.test(String(turn.signal.reason));
    if (cancelled && report.taskId)
      await remote.cancel(report.taskId, AbortSignal.timeout(REQUEST_SECONDS * 1000)).catch(() => {});
    return report;
  }

  return turn.step(key, act, {
    effect: 'unsafe',
    relays: true,
    intent: { tool: setup.name, args: message.value },
    timeoutSeconds: SEND_SECONDS,
    async reconcile({ idempotencyKey, signal }) {
      const remote = await setup.connect();
      if (remote.idempotent) return { done: false };
      const result = await remote.find({ ...message, messageId: idempotencyKey }, signal);
      if (result) return { done: true, result };
      // Not to be found is not proof: it may still be on its way, or the agent may keep no history.
      throw new Error(`No task was found with the message ${idempotencyKey}.`);
    },
    store(result) {
      const { taskId } = parseReport(result);
      const onCancel = { sessionId: turn.sessionId, turn: turn.number, agent: setup.canceller, input: taskId };
      return { result: toJson(result), ...(taskId !== undefined && { memo: { onCancel } }) };
    },
  });
}

function keepContext(turn: Turn, { contextId }: Report): void {
  if (contextId) turn.keep({ sessionId: turn.sessionId, contextId });
}

/** The context of this session's last task. A fork starts its own, since the agent's side of one cannot be branched. */
function contextOf({ history, sessionId }: Turn): string | undefined {
  const kept = history.findLast((turn) => turn.kept !== undefined)?.kept;
  return isRecord(kept) && kept.sessionId === sessionId ? String(kept.contextId) : undefined;
}

function unreachable(message: string): Error {
  return passing(Object.assign(new Error(message), { code: 'remote_unreachable' }));
}

function fail(turn: Turn, code: string, message: string, output?: Json): Promise<never> {
  return turn.end({ status: 'failed', stopReason: 'error', error: { code, message: message.trim() }, output });
}
