// An executor's memory object would be shared by every session and lost with the process. The log takes its place.
import { AIMessage, type BaseMessage, getBufferString, HumanMessage } from '@langchain/core/messages';
import { asText, FILE_LEFT_OUT, isRecord, type PastTurn, partsOf } from '../adapter.js';
import { warnOnce } from '../langgraph/warn.js';
import type { Attachments } from './attachments.js';

const BUFFERS = ['BufferMemory', 'BufferWindowMemory'];

/** The settings that LangChain's buffer memories have. */
export interface Memory {
  memoryKey?: string;
  inputKey?: string;
  returnMessages?: boolean;
  humanPrefix?: string;
  aiPrefix?: string;
  /** How many turns a window holds. */
  k?: number;
}

export function checkMemory(name: string, memory: Memory | undefined): void {
  if (!memory || BUFFERS.includes(memory.constructor.name)) return;
  warnOnce(
    `The ${memory.constructor.name} of the agent "${name}" is not used. Its prompt gets the session's earlier turns in full instead.`,
  );
}

/** The prompt's variable for earlier turns, as the memory would have loaded it. */
export function recall(memory: Memory | undefined, history: readonly PastTurn[], attachments: Attachments): object {
  const { memoryKey, inputKey = 'input', returnMessages, humanPrefix, aiPrefix, k } = memory ?? {};
  const turns = history.flatMap((turn, index) => {
    // A memory saves nothing of a run that throws.
    if (memory && turn.status === 'failed') return [];
    return [messagesOf(turn, askedIn(turn, index + 1, inputKey, attachments))];
  });
  const messages = (k === undefined ? turns : turns.slice(-k)).flat();
  const value = returnMessages === false ? getBufferString(messages, humanPrefix, aiPrefix) : messages;
  return { [memoryKey || 'chat_history']: value };
}

function askedIn({ input, status }: PastTurn, number: number, inputKey: string, attachments: Attachments): string {
  const parts = partsOf(input);
  if (!parts) return asText(isRecord(input) ? (input[inputKey] ?? input) : input);
  // A file that the provider refused would make every later turn fail too.
  if (status === 'failed') return parts.map((part) => (part.type === 'text' ? part.text : FILE_LEFT_OUT)).join('\n');
  return attachments.textOf(parts, number);
}

/** A turn keeps the executor's own answer if the `output` option has made something else of it. */
function messagesOf({ output, kept = output }: PastTurn, asked: string): BaseMessage[] {
  const question = new HumanMessage(asked);
  return kept === undefined ? [question] : [question, new AIMessage(asText(kept))];
}
