import type { Interactions } from '@google/genai';
import { z } from 'zod';
import { messageOf, PerdureError, type StepCall } from '../adapter.js';
import { fail } from '../outside/permit.js';
import { keyOf } from '../outside/reply.js';
import { type Ask, type Opening, openingsOf } from './conversation.js';
import type { Round } from './job.js';
import { isRefusal, ONCE, type Service, statusOf } from './service.js';

type Body = Interactions.CreateAgentInteractionParamsNonStreaming;

/** A start that is refused with a 429 is tried at least this often, and until the waits add up to this long. */
const LEAST_START_ATTEMPTS = 5;
const RATE_LIMIT_PATIENCE_MS = 900_000;
/** The code of a start that named an interaction or an environment which Google may no longer have. */
const FORGOTTEN = 'not_found';

/** A person who settles a start that is in doubt gives the id alone. */
const Started = z.union([z.string().min(1), z.object({ id: z.string().min(1) }).transform(({ id }) => id)]);

/** Starts a job. Whether it only `plans` is read from the log, since a deploy may have changed the options since. */
export async function startJob(round: Round, ask: Ask): Promise<{ id: string; plans: boolean }> {
  const { turn, service, settings } = round;
  const { agent, pollMs, canceller } = settings;
  const request = { ...settings.request, agent, ...planning(round, ask) };
  const plans = request.agent_config?.type === 'deep-research' && request.agent_config.collaborative_planning === true;
  const store = (value: unknown): Record<string, unknown> => {
    const id = Started.safeParse(value).data;
    const onCancel = { sessionId: turn.sessionId, turn: turn.number, agent: canceller, input: id };
    return { result: id, memo: id && { onCancel }, ...(plans && { plans }) };
  };
  const intent = { tool: 'start', args: { agent, input: ask.review?.message ?? turn.input } };
  const [best, ...fallbacks] = openingsOf(turn, ask);
  let opening = best;
  for (let attempt = 1; ; attempt++) {
    const key = keyOf(turn.state, `start.${attempt}`, round.number);
    const act = ({ signal }: StepCall): Promise<string> => create(service, request, opening, signal);
    const outcome = await turn.step(key, act, { intent, store, permitted: true });
    const { result, error } = outcome;
    if (typeof result === 'string') return { id: result, plans: outcome.plans === true };
    const fallback = error?.code === FORGOTTEN ? fallbacks.shift() : undefined;
    if (fallback) {
      opening = fallback;
      continue;
    }
    const message = 'The start was marked as done without the id of its interaction, so there is no job to follow.';
    const waitedMs = (pollMs * attempt * (attempt - 1)) / 2;
    if (error?.code !== 'rate_limited' || (attempt >= LEAST_START_ATTEMPTS && waitedMs >= RATE_LIMIT_PATIENCE_MS))
      return fail(turn, error ?? { code: 'invalid_input', message });
    await turn.sleep(`${key}.wait`, { ms: pollMs * attempt });
  }
}

/** Google takes a plan as approved when the next job has planning turned off, whatever that job's input says. */
function planning({ settings }: Round, { review }: Ask): Pick<Body, 'agent_config'> {
  if (!review) return {};
  const config = { ...settings.request.agent_config, collaborative_planning: !review.approved };
  return { agent_config: { ...config, type: 'deep-research' } };
}

/** The request is not aborted with `signal`: an id that comes late still settles the doubt. */
async function create(
  service: Service,
  request: Omit<Body, 'input'>,
  opening: Opening,
  signal: AbortSignal,
): Promise<string> {
  const { id } = await service
    .create({ ...request, ...opening, background: true, store: true, stream: false }, ONCE)
    .catch(async (error: unknown) => {
      const message = `Google did not confirm the start: ${messageOf(error)}`;
      if (!isRefusal(error))
        throw new PerdureError(statusOf(error) === 429 ? 'rate_limited' : 'outcome_unknown', message);
      const code = (await isForgotten(service, opening, error)) ? FORGOTTEN : 'step_failed';
      throw new PerdureError(code, `Google refused the start: ${messageOf(error)}`);
    });
  if (!id) throw new PerdureError('outcome_unknown', "Google's answer to the start has no id.");
  // The turn was cancelled before its log had the id, so nothing else can stop this job.
  if (signal.aborted && messageOf(signal.reason).includes('cancelled')) await service.cancel(id, {}, ONCE);
  return id;
}

/** Google documents a 404 for an environment that has expired, but no one error for an interaction. So it is asked. */
async function isForgotten(service: Service, opening: Opening, refusal: unknown): Promise<boolean> {
  const { previous_interaction_id: previous, environment } = opening;
  if (statusOf(refusal) === 404) return previous !== undefined || environment !== undefined;
  if (previous === undefined) return false;
  if (/previous.interaction/i.test(messageOf(refusal))) return true;
  return service.get(previous, {}, ONCE).then(() => false, isRefusal);
}
