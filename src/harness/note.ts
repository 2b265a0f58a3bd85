import { asText } from '../kernel/json.js';
import type { Outcome } from '../kernel/step.js';

/**
 * What an adapter hands on in place of the result, if the gate has a note on the outcome. A model gets the note and then
 * the result. Code gets the result as it is, unless there is none.
 */
export function noted({ note, result, error }: Outcome, reader: 'model' | 'code'): Outcome['result'] {
  if (typeof note !== 'string' || error) return undefined;
  if (result === undefined || result === null) return note;
  return reader === 'model' ? `${note}\n${asText(result)}` : result;
}
