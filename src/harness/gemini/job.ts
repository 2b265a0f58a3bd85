import type { Interactions } from '@google/genai';
import { z } from 'zod';
import { type Ending, GeminiFile, type HarnessTurn, type Price, toJson, type Usage } from '../adapter.js';
import { fail } from '../outside/permit.js';
import { keyOf, Reply } from '../outside/reply.js';
import { isRunning, look, type State, type Watch } from './look.js';
import { reportOf } from './report.js';
import { ONCE, type Service } from './service.js';
import type { JobSettings } from './settings.js';

/** The turn's way to Google. Each of its jobs is one round. */
export interface Round {
  turn: HarnessTurn<State>;
  service: Service;
  settings: JobSettings;
  /** Counts from 1. */
  number: number;
}

const LONGEST_QUIET_MS = 2000;

const Seen = z.object({
  at: z.number(),
  status: z.string(),
  output: z.string().optional(),
  citations: z.json().optional(),
  environment: z.string().optional(),
  problem: z.string().optional(),
  spent: z
    .object({
      inputTokens: z.number(),
      cachedInputTokens: z.number().optional(),
      outputTokens: z.number(),
      usd: z.number(),
    })
    .optional(),
});
type Seen = z.infer<typeof Seen>;

/** Looks at a job now and then, until it ends. */
export async function followJob(round: Round, id: string): Promise<Seen> {
  const { turn, service, settings, number } = round;
  const reply = new Reply(turn, `google/${settings.agent}`, number);
  const seen = await follow(round, { turn, service, reply, id, quietMs: Math.min(settings.pollMs, LONGEST_QUIET_MS) });
  reply.close(seen.spent);
  return seen;
}

async function follow(round: Round, watch: Watch): Promise<Seen> {
  const { pollMs, timeoutMs } = round.settings;
  const { turn, service, id } = watch;
  let deadline: number | undefined;
  for (let count = 1; ; count++) {
    const key = keyOf(turn.state, `look.${count}`, round.number);
    const { result, error } = await turn.step(key, async ({ signal }) => summary(round, await look(watch, signal)), {
      kind: 'look',
      effect: 'read',
    });
    if (error) return fail(turn, { code: 'remote_failed', message: `Cannot read interaction ${id}: ${error.message}` });
    const seen = Seen.parse(result);
    if (seen.status !== 'unreachable' && !isRunning(seen.status)) return seen;
    deadline ??= seen.at + timeoutMs;
    if (seen.at >= deadline) {
      const stop = async (): Promise<string> => (await service.cancel(id, {}, ONCE)).status;
      const stopped = await turn.step(`${key}.cancel`, stop, { effect: 'idempotent', permitted: true });
      return { ...seen, status: 'overdue', problem: stopped.error && `It may still run: ${stopped.error.message}` };
    }
    await turn.sleep(`${key}.wait`, { ms: pollMs });
  }
}

/** The files of a job that has ended are logged apart, so that the output stays small enough for a model to read. */
function summary({ turn, settings, number }: Round, job: Interactions.Interaction | undefined): Seen {
  const at = Date.now();
  if (!job) return { at, status: 'unreachable' };
  const { status, usage, errors, environment_id: environment } = job;
  const spent = usage && spentOf(usage, settings.price);
  if (isRunning(status)) return { at, status, spent };
  const whole = settings.request.agent_config?.type === 'deep-research' || settings.agent.includes('deep-research');
  const { text, files, citations } = reportOf(job, { whole, mark: `${turn.number}-${number}` });
  // A look that was cut off may have logged some already.
  for (const file of files.slice(turn.state.files)) turn.record(GeminiFile(file));
  const problem = errors?.map(({ message }) => message).join(' ');
  return { at, status, spent, output: text, citations: toJson(citations), environment, problem };
}

function spentOf(usage: Interactions.Usage, price: Price | undefined): Omit<Usage, 'steps'> {
  const inputTokens = (usage.total_input_tokens ?? 0) + (usage.total_tool_use_tokens ?? 0);
  const outputTokens = (usage.total_output_tokens ?? 0) + (usage.total_thought_tokens ?? 0);
  const cached = Math.min(usage.total_cached_tokens ?? 0, inputTokens);
  const { input = 0, output = 0, cacheRead = input } = price ?? {};
  const usd = ((inputTokens - cached) * input + cached * cacheRead + outputTokens * output) / 1e6;
  return { inputTokens, ...(cached > 0 && { cachedInputTokens: cached }), outputTokens, usd };
}

export function endingOf(id: string, { status, output = '', problem }: Seen): Ending {
  if (status === 'completed') return { status, stopReason: 'final_answer', output };
  if (status === 'cancelled') return { status, stopReason: 'cancelled' };
  if (['incomplete', 'budget_exceeded', 'requires_continuation'].includes(status))
    return { status: 'stopped', stopReason: 'max_tokens', output };
  const error = { code: 'remote_failed', message: `Interaction ${id} ended as "${status}". ${problem ?? ''}`.trim() };
  if (status === 'overdue') return { status: 'stopped', stopReason: 'max_seconds', ...(problem && { error }) };
  return { status: 'failed', stopReason: 'error', error };
}
