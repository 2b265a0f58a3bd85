import { messageOf } from '../kernel/errors.js';
import type { Ending } from '../kernel/events.js';
import { type Json, toJson } from '../kernel/json.js';
import type { Checked, Schema } from '../tool/schema.js';
import type { Setup } from './setup.js';
import type { Position } from './state.js';

/** What to do with a reply that calls no tool: end the turn with it, or send it back with feedback. */
export async function judgeReply(
  reply: NonNullable<Position['reply']>,
  repairs: number,
  { options, output }: Setup,
): Promise<Ending | { repair: string }> {
  const mayRepair = repairs < (options.repairs ?? 2);
  const empty = reply.text.trim() === '';
  if (reply.cutOff && !output && !reply.problem)
    return { status: 'stopped', stopReason: 'max_tokens', output: reply.text };
  // Some models say nothing when they think that the work is done, so silence is questioned once and then accepted.
  if (empty && !output && !reply.problem && repairs === 0 && mayRepair)
    return { repair: 'Your reply was empty. Call a tool, or give your final answer.' };

  const checked = reply.problem ? { problem: reply.problem } : await parseAnswer(reply.text, output);
  if ('value' in checked) return { status: 'completed', stopReason: 'final_answer', output: checked.value };
  if (mayRepair)
    return {
      repair: reply.cutOff ? `Your reply was cut off, so keep it shorter. ${checked.problem}` : checked.problem,
    };
  const message = `The model's reply was still malformed after ${repairs} repairs. Its last feedback would have been: ${checked.problem}`;
  return { status: 'failed', stopReason: 'error', error: { code: 'malformed_reply', message } };
}

/** The answer as the turn's output: its text, or, with a schema, its JSON. */
export async function parseAnswer(text: string, schema: Schema | undefined): Promise<Checked<Json>> {
  if (!schema) return { value: text };
  const again = 'Reply again, with only JSON that fits the schema.';
  let value: unknown;
  try {
    value = parseLeniently(text);
  } catch (error) {
    return { problem: `Your answer is not valid JSON: ${messageOf(error)}. ${again}` };
  }
  const checked = await schema.check(value);
  return 'value' in checked
    ? { value: toJson(checked.value) ?? null }
    : { problem: `Your answer does not fit the schema. ${checked.problem}. ${again}` };
}

/** Models like to wrap JSON in a code fence, or in a sentence. */
function parseLeniently(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch (error) {
    const start = text.search(/[[{]/);
    if (start < 0) throw error;
    return JSON.parse(text.slice(start, text.lastIndexOf(text[start] === '{' ? '}' : ']') + 1));
  }
}
