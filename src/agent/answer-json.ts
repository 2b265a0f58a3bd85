import { messageOf } from '../kernel/errors.js';
import { type Json, toJson } from '../kernel/json.js';
import { inexactNumber } from '../net/exact-json.js';
import type { Checked, Schema } from '../tool/schema.js';

const AGAIN = 'Reply again, with only JSON that fits the schema.';

/** The JSON in an answer, if it fits the schema as it was written. */
export async function parseAnswer(text: string, schema: Schema): Promise<Checked<Json>> {
  const json = jsonOf(text);
  return 'value' in json ? checkAnswer(json.value, schema) : json;
}

export async function checkAnswer(value: Json, schema: Schema): Promise<Checked<Json>> {
  const checked = await schema.check(value);
  return 'value' in checked
    ? { value: toJson(checked.value) ?? null }
    : { problem: `Your answer does not fit the schema. ${checked.problem}. ${AGAIN}` };
}

export function jsonOf(text: string): { value: Json; amongWords: boolean } | { problem: string } {
  let found: { json: string; value: Json };
  try {
    found = parseLeniently(text);
  } catch (error) {
    return { problem: `Your answer is not valid JSON: ${messageOf(error)}. ${AGAIN}` };
  }
  const inexact = inexactNumber(found.json);
  if (!inexact)
    return { value: found.value, amongWords: /\S/.test(text.replace(found.json, '').replace(/```\w*/g, '')) };
  return {
    problem: `In your answer, ${inexact}. Write it as a string, or with fewer digits if they do not matter. ${AGAIN}`,
  };
}

/** Models like to wrap JSON in a code fence, or in a sentence. */
function parseLeniently(text: string): { json: string; value: Json } {
  try {
    return { json: text, value: JSON.parse(text) };
  } catch (error) {
    const start = text.search(/[[{]/);
    if (start < 0) throw error;
    const json = text.slice(start, text.lastIndexOf(text[start] === '{' ? '}' : ']') + 1);
    return { json, value: JSON.parse(json) };
  }
}
