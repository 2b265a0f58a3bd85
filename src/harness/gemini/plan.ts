import { z } from 'zod';
import type { Json, StoredError } from '../adapter.js';
import { checkUnbudgeted, refusalIn } from '../outside/permit.js';
import { keyOf } from '../outside/reply.js';
import type { Round } from './job.js';

/** What was decided about a plan, and the message that tells Google. */
export interface Review {
  plan: string;
  approved: boolean;
  message: string;
}

const Edited = z.strictObject({ plan: z.string().trim().optional(), changes: z.string().trim().optional() });
const Verdict = z.object({ approved: z.boolean(), message: z.string() });

const APPROVED = 'The plan is approved. Carry out the research, and report in the language of my request.';

/** Puts a plan through the tool gate, as a call of `plan`. Whoever approves it may first edit `plan` or fill in `changes`. */
export async function reviewPlan({ turn, settings, number }: Round, plan: string): Promise<Review | StoredError> {
  const args = { plan, changes: '' };
  const outcome = await turn.tool({
    key: keyOf(turn.state, 'plan', number),
    name: 'plan',
    args,
    rule: { effect: 'idempotent', approval: true },
    editSchema: () => Edited,
    run(given) {
      checkUnbudgeted(turn, settings.subject);
      return verdictOf(plan, given);
    },
  });
  const refusal = refusalIn('plan', outcome);
  if (refusal) return refusal;
  const verdict = Verdict.safeParse(outcome.result).data;
  return verdict ? { ...verdict, plan } : { code: 'invalid_input', message: 'The answer to the plan is too long.' };
}

function verdictOf(proposed: string, given: Json): z.infer<typeof Verdict> {
  const edited = Edited.safeParse(given).data;
  if (!edited)
    throw new Error('The arguments of "plan" must be { "changes": TEXT } or { "plan": TEXT }. No job was started.');
  const { plan, changes } = edited;
  const rewritten = !plan || plan === proposed.trim() ? '' : `I have rewritten the plan:\n\n${plan}\n\n`;
  return { approved: !changes, message: rewritten + (changes || APPROVED) };
}
