import { type HarnessTurn, isRecord, type Json, type Outcome, type StepCall, toJson } from '../adapter.js';
import type { Outgoing, Remote } from './remote.js';
import { parseReport, type Report } from './report.js';

export interface Setup {
  name: string;
  pollSeconds: number;
  /** The harness that cancels a remote task. */
  canceller: string;
  connect(): Promise<Remote>;
}

export const REQUEST_SECONDS = 60;
// An agent that ignores `returnImmediately` answers only when its task is done.
const SEND_SECONDS = 300;
const FIRST_POLL_SECONDS = 0.1;
/** How many looks in a row may fail. At the default pace that is about a quarter of an hour. */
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

/** One turn is one remote task. Every contact is a step, so a resume goes on from the last that was recorded. */
export async function runTask(turn: HarnessTurn, setup: Setup): Promise<Json> {
  let report = await send(turn, setup, { value: turn.input, contextId: contextOf(turn) });
  const answered = new Set<string | undefined>();
  for (let polls = 0, failures = 0; report.state !== 'completed'; ) {
    keepContext(turn, report);
    const { state, taskId = '', contextId, said, data = null, mark } = report;
    const code = FAILED.get(state);
    if (code) return fail(turn, code, `The task of "${setup.name}" ended as ${state}. ${said ?? ''}`);
    // A task may go on showing a question for a while after it has been answered.
    const stale = answered.has(mark) && polls < STALE_POLLS;
    if (state.endsWith('_required') && !stale) {
      const message = said || `"${setup.name}" needs ${state === 'auth_required' ? 'you to sign in' : 'more input'}.`;
      report = await reply(turn, setup, { message, args: data }, { taskId, contextId });
      answered.add(mark);
      polls = 0;
      continue;
    }
    await turn.sleep(turn.key('pause'), { seconds: Math.min(FIRST_POLL_SECONDS * 1.5 ** polls++, setup.pollSeconds) });
    const { result, error } = await poll(turn, setup, taskId);
    failures = error ? failures + 1 : 0;
    if (!error) report = parseReport(result);
    else if (failures >= MOST_FAILURES)
      return fail(
        turn,
        'remote_unreachable',
        `Task ${taskId} of "${setup.name}" could not be read, and may still be running. ${error.message}`,
      );
  }
  keepContext(turn, report);
  return report.output ?? null;
}

/** Asks a person until the agent takes their answer, since a refused one leaves its task waiting. */
async function reply(
  turn: HarnessTurn,
  setup: Setup,
  question: { message: string; args: Json },
  task: { taskId: string; contextId?: string },
): Promise<Report> {
  for (let problem = ''; ; ) {
    const asked = { ...question, kind: 'question', tool: setup.name, message: problem + question.message } as const;
    const { value } = await turn.ask(turn.key('question'), asked);
    const { result, error } = await sendOnce(turn, setup, { ...task, value });
    if (!error) return result === undefined || result === null ? { ...task, state: 'working' } : parseReport(result);
    const now = await poll(turn, setup, task.taskId);
    if (!now.error && !parseReport(now.result).state.endsWith('_required')) return parseReport(now.result);
    problem = `The answer was not taken: ${error.message}\n`;
  }
}

function poll(turn: HarnessTurn, setup: Setup, taskId: string): Promise<Outcome> {
  const look = async ({ signal }: StepCall): Promise<Report> => (await setup.connect()).get(taskId, signal);
  return turn.step(turn.key('poll'), look, { effect: 'read', timeoutSeconds: REQUEST_SECONDS });
}

async function send(turn: HarnessTurn, setup: Setup, message: Omit<Outgoing, 'messageId'>): Promise<Report> {
  const { result, error } = await sendOnce(turn, setup, message);
  return error
    ? fail(turn, error.code, `"${setup.name}" did not take the message. ${error.message}`)
    : parseReport(result);
}

/** The message's id is the step's idempotency key, by which a send that was cut off is looked for before anything else. */
function sendOnce(turn: HarnessTurn, setup: Setup, message: Omit<Outgoing, 'messageId'>): Promise<Outcome> {
  async function act({ idempotencyKey }: StepCall): Promise<Report> {
    const remote = await setup.connect();
    // The turn's signal would cut off the reply, and with it the only word of the task's id.
    const report = await remote.send(
      { ...message, messageId: idempotencyKey },
      AbortSignal.timeout(SEND_SECONDS * 1000),
    );
    const cancelled = turn.signal.aborted && /cancelled/.test(String(turn.signal.reason));
    if (cancelled && report.taskId)
      await remote.cancel(report.taskId, AbortSignal.timeout(REQUEST_SECONDS * 1000)).catch(() => {});
    return report;
  }

  return turn.step(turn.key('send'), act, {
    effect: 'unsafe',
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

function keepContext(turn: HarnessTurn, { contextId }: Report): void {
  if (contextId) turn.keep({ sessionId: turn.sessionId, contextId });
}

/** The context of this session's last task. A fork starts its own, since the agent's side of one cannot be branched. */
function contextOf({ history, sessionId }: HarnessTurn): string | undefined {
  const kept = history.findLast((turn) => turn.kept !== undefined)?.kept;
  return isRecord(kept) && kept.sessionId === sessionId ? String(kept.contextId) : undefined;
}

function fail(turn: HarnessTurn, code: string, message: string): Promise<never> {
  return turn.end({ status: 'failed', stopReason: 'error', error: { code, message: message.trim() } });
}
