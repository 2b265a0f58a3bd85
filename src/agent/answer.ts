import type { Ending } from '../kernel/events.js';
import type { Json } from '../kernel/json.js';
import type { Turn } from '../kernel/turn.js';
import { checkAsMeant } from '../tool/repair.js';
import type { Checked, Schema } from '../tool/schema.js';
import { checkAnswer, jsonOf } from './answer-json.js';
import { AnswerRepaired } from './events.js';
import type { Setup } from './setup.js';
import type { Position, Transcript } from './state.js';

const AMONG_WORDS = 'The answer had words around its JSON, which were left out.';
const FROM_BESIDE = 'The model fell silent, so the text beside its last calls was read as its answer.';

/** What to do with a reply that calls no tool: end the turn with it, or send it back with feedback. */
export async function judgeReply(
  turn: Turn<Transcript>,
  reply: NonNullable<Position['reply']>,
  { options, output }: Setup,
): Promise<Ending | { repair: string }> {
  const { repairs, beside } = turn.state.turn;
  const mayRepair = repairs < (options.repairs ?? 2);
  const empty = reply.text.trim() === '';
  if (reply.cutOff && !output && !reply.problem)
    return { status: 'stopped', stopReason: 'max_tokens', output: reply.text };
  // Some models say nothing when they think that the work is done, so silence is questioned once and then accepted.
  if (empty && !output && !reply.problem && repairs === 0 && mayRepair)
    return { repair: 'Your reply was empty. Call a tool, or give your final answer.' };

  // A model that has answered beside its last calls may see no reason to say it again, even when asked.
  const answered = empty && !reply.cutOff && (repairs > 0 || !mayRepair) && beside?.trim();
  const checked = reply.problem
    ? { problem: reply.problem }
    : await readAnswer(turn, answered || reply.text, output, answered ? [FROM_BESIDE] : []);
  if ('value' in checked) return { status: 'completed', stopReason: 'final_answer', output: checked.value };
  if (mayRepair)
    return {
      repair: reply.cutOff ? `Your reply was cut off, so keep it shorter. ${checked.problem}` : checked.problem,
    };
  const message = `The model's reply was still malformed after ${repairs} repairs. Its last feedback would have been: ${checked.problem}`;
  return { status: 'failed', stopReason: 'error', error: { code: 'malformed_reply', message } };
}

/** The answer as the turn's output. It gets the repairs that a tool's arguments do, which are logged after `earlier`. */
export async function readAnswer(
  turn: Turn,
  text: string,
  schema: Schema | undefined,
  earlier: readonly string[] = [],
): Promise<Checked<Json>> {
  const accept = (checked: Checked<Json>, repairs: string[]): Checked<Json> => {
    if (repairs.length > 0) turn.record(AnswerRepaired({ repairs }));
    return checked;
  };
  if (!schema) return accept({ value: text }, [...earlier]);
  const json = jsonOf(text);
  if ('problem' in json) return json;
  const { outcome, repairs, hint } = await checkAsMeant(
    json.value,
    schema.json,
    (value) => checkAnswer(value, schema),
    (checked) => 'value' in checked,
  );
  if ('value' in outcome) return accept(outcome, [...earlier, ...(json.amongWords ? [AMONG_WORDS] : []), ...repairs]);
  return hint ? { problem: `${hint}. ${outcome.problem}` } : outcome;
}
