import type { Status, Usage } from '../../kernel/events.js';

/** A message of a conversation. It is the AI SDK's `UIMessage`, so `useChat` takes a list of them as it is. */
export interface ChatMessage {
  id: string;
  role: 'user' | 'assistant';
  /** On a reply, which is all that the agent says and does in one turn. */
  metadata?: {
    status: Status;
    /** The last event of the log that the reply shows. */
    seq: number;
    /** The `toolCallId` of each part that waits for the page's answer. */
    open: string[];
    /** Those of them that may repeat what was done before an edit or a regeneration. */
    repeats: string[];
    /** Why it failed or was stopped. */
    error: string | null;
    /** Left out for the role `user`, unless the agent shows it costs. */
    usage?: Usage;
  };
  parts: (
    | { type: 'step-start' }
    | { type: 'text' | 'reasoning'; text: string; state?: 'streaming' | 'done' }
    | { type: 'file'; mediaType: string; url: string; filename?: string }
    | { type: 'source-url'; sourceId: string; url: string; title?: string }
    | { type: 'data-waiting'; id: string; data: { open: boolean; toolCallId?: string; message: string } }
    | { type: 'data-sign-in'; id: string; data: { open: boolean; url: string; server: string } }
    | { type: 'data-notice'; id: string; data: { about: 'reused' | 'changed'; toolCallId: string; message: string } }
    | { type: 'data-output'; id: string; data: unknown }
    | ({ type: `tool-${string}`; toolCallId: string; input: unknown; providerExecuted: boolean } & (
        | { state: 'input-streaming' }
        | { state: 'input-available' }
        | { state: 'approval-requested'; approval: { id: string } }
        | { state: 'output-available'; output: unknown }
        | { state: 'output-error'; errorText: string }
        | { state: 'output-denied'; approval: { id: string; approved: false } }
      ))
  )[];
}
