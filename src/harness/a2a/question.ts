import { isDeepStrictEqual } from 'node:util';
import { RequestAnswered } from '../../kernel/events.js';
import type { Question, StepCall } from '../adapter.js';
import { inWords } from '../outside/recap.js';
import { pauseSeconds, REQUEST_SECONDS, type Setup, type Turn } from './contact.js';
import { parseReport, type Report } from './report.js';

/** A person's answer, or the task as it is now that it needs none. */
type Heard = { value: unknown } | { movedOn: Report };

// Each look adds to the log, and a sign-in may never come. So after this many, the waits grow to an hour.
const EAGER_LOOKS = 120;
const LONGEST_WAIT_SECONDS = 3600;

/** Puts a task's question to a person. `problem` is why their last answer was not taken. */
export async function ask(turn: Turn, setup: Setup, asking: Report, problem: string): Promise<Heard> {
  const key = turn.key('question');
  const answer = turn.ask(key, questionOf(setup.name, asking, problem)).then(({ value }): Heard => ({ value }));
  if (asking.state !== 'auth_required') return answer;

  // An agent gets its credentials in some other way, and may then go on without a message.
  for (let looks = 0; ; looks++) {
    const pause = turn.sleep(turn.key('watch-pause'), { seconds: watchSeconds(setup, looks) });
    const heard = await Promise.race([answer, pause]);
    if (heard) return heard;
    const movedOn = await lookForChange(turn, setup, asking);
    if (!movedOn) continue;
    withdraw(turn, key, setup.name);
    return { movedOn };
  }
}

/** What the task has made so far is shown too, since the question may be about it. */
function questionOf(name: string, { state, said, data, output }: Report, problem: string): Question {
  const words = said || `"${name}" needs ${state === 'auth_required' ? 'you to sign in' : 'more input'}.`;
  const made = output === undefined ? '' : `\n\n${inWords(output)}`;
  const args = data ?? (typeof output === 'string' ? null : output) ?? null;
  return { kind: 'question', tool: name, message: problem + words + made, args };
}

function watchSeconds(setup: Setup, looks: number): number {
  const usual = pauseSeconds(setup, looks);
  const slowed = usual * 1.1 ** Math.max(0, looks - EAGER_LOOKS);
  return Math.max(usual, Math.min(slowed, LONGEST_WAIT_SECONDS));
}

/** A look that fails counts as no change: the question stays open, however long the agent is away. */
async function lookForChange(turn: Turn, { connect }: Setup, asking: Report): Promise<Report | undefined> {
  async function look({ signal }: StepCall): Promise<Report | null> {
    const now = await (await connect()).get(asking.taskId ?? '', signal);
    const same = now.state === asking.state && now.said === asking.said && isDeepStrictEqual(now.data, asking.data);
    return same ? null : now;
  }

  const { result } = await turn.step(turn.key('watch'), look, { effect: 'read', timeoutSeconds: REQUEST_SECONDS });
  return result ? parseReport(result) : undefined;
}

/** A request that was merely closed would be asked again, so it is answered, in the agent's name. */
function withdraw(turn: Turn, key: string, by: string): void {
  const { asking } = turn.state;
  if (!asking || asking.key.split('#')[0] !== key) return;
  turn.record(RequestAnswered({ ...asking, decision: 'reply', value: null, by, reason: 'The task went on.' }));
}
