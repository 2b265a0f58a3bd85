import type { HarnessTurn } from '../adapter.js';
import { permitTurn } from '../outside/permit.js';
import { type Ask, Kept } from './conversation.js';
import { endingOf, followJob } from './job.js';
import type { State } from './look.js';
import { reviewPlan } from './plan.js';
import type { Service } from './service.js';
import type { JobSettings } from './settings.js';
import { startJob } from './start.js';

/** A turn starts a job and ends as that job does, unless the job only made a plan. The answer to a plan is a new job. */
export async function runTurn(turn: HarnessTurn<State>, service: Service, settings: JobSettings): Promise<never> {
  await permitTurn(turn, settings.subject, 'start');
  let ask: Ask = { last: Kept.safeParse(turn.history.findLast(({ kept }) => kept)?.kept).data };
  for (let number = 1; ; number++) {
    const round = { turn, service, settings, number };
    const { id, plans } = await startJob(round, ask);
    const seen = await followJob(round, id);
    if (seen.status !== 'completed') return turn.end(endingOf(id, seen));
    const last = { id, sessionId: turn.sessionId, environment: seen.environment };
    // A replay passes the earlier jobs again.
    if (number === turn.state.replies) turn.keep(last);
    if (!plans) return turn.end(endingOf(id, seen));
    const review = await reviewPlan(round, seen.output ?? '');
    if ('code' in review)
      return turn.end({ status: 'failed', stopReason: 'error', error: review, output: seen.output });
    ask = { last, review };
  }
}
