import type { Purpose } from '../conversation/purpose.js';
import type { ModelRequest, ToolChoice } from '../model/types.js';
import { currentNotes, pinnedNotes } from './context/notes.js';
import { userText } from './input.js';
import type { Transcript } from './state.js';

/** All that a step's request depends on, besides the log. It is logged with the intent, so the request can be rebuilt. */
export type Recipe = {
  purpose?: Purpose;
  /** One more message, after which the model may call no tool. */
  ask?: string;
  toolChoice?: ToolChoice;
  /** How much of the pinned notes is sent, if the agent has notes. */
  pinnedChars?: number;
  /** In place of that in the logs of Perdure 0.1.0, which sent the notes as they were at each call. */
  notesChars?: number;
  /** What the transcript was folded with. */
  resultChars?: number;
};

export const REFLECTION = 'reflection';

export function stepRequest(
  prompt: Pick<ModelRequest, 'instructions' | 'tools' | 'outputSchema'>,
  transcript: Transcript,
  { purpose, ask, toolChoice, pinnedChars, notesChars }: Recipe,
): ModelRequest {
  const notes = pinnedChars ? pinnedNotes(transcript, pinnedChars) : currentNotes(transcript, notesChars ?? 0);
  const messages = notes.length > 0 ? [...notes, ...transcript.messages] : transcript.messages;
  return {
    instructions: prompt.instructions,
    tools: prompt.tools,
    // A plan is prose, which a response format would forbid.
    outputSchema: purpose === REFLECTION ? undefined : prompt.outputSchema,
    messages: ask === undefined ? messages : [...messages, userText(ask)],
    toolChoice: ask === undefined ? toolChoice : 'none',
  };
}
