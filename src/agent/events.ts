import type { JSONSchema7 } from '@ai-sdk/provider';
import { eventType } from '../kernel/events.js';
import type { ToolDescription } from '../model/types.js';

export type NoteReason = 'repair' | 'drift';

/** Something that the loop tells the model, as a user message. */
export const AgentNoted = eventType<{ reason: NoteReason; text: string }>('agent.noted');

/** What model calls are given from here on. It is logged when it changes, not with each call. */
export const PromptSet = eventType<{
  digest: string;
  instructions?: string;
  tools: ToolDescription[];
  outputSchema?: JSONSchema7;
}>('prompt.set');

/** From here on, the model sees neither the first `drop` messages nor more than `clipChars` of any result. */
export const ContextTrimmed = eventType<{ drop: number; clipChars?: number }>('context.trimmed');
