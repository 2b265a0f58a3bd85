import type { Fields } from '../kernel/events.js';
import type { Message, ModelRequest, ToolChoice } from '../model/types.js';
import { userText } from './input.js';
import { notesWithin } from './notes.js';

/** All that a step's request depends on, besides the log. It is logged with the intent, so the request can be rebuilt. */
export type Recipe = {
  purpose?: string;
  /** One more message, after which the model may call no tool. */
  ask?: string;
  toolChoice?: ToolChoice;
  /** How much of the notes is sent, if the agent has them. */
  notesChars?: number;
  /** What the transcript was folded with. */
  resultChars?: number;
};

export const REFLECTION = 'reflection';

export function stepRequest(
  prompt: Pick<ModelRequest, 'instructions' | 'tools' | 'outputSchema'>,
  transcript: readonly Message[],
  memo: Readonly<Fields>,
  { purpose, ask, toolChoice, notesChars }: Recipe,
): ModelRequest {
  const messages = notesChars === undefined ? transcript : [...notesWithin(memo, notesChars), ...transcript];
  return {
    instructions: prompt.instructions,
    tools: prompt.tools,
    // A plan is prose, which a response format would forbid.
    outputSchema: purpose === REFLECTION ? undefined : prompt.outputSchema,
    messages: ask === undefined ? messages : [...messages, userText(ask)],
    toolChoice: ask === undefined ? toolChoice : 'none',
  };
}
