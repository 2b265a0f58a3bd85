// What joins the AI SDK's `useChat` to a server. The types are the SDK's in shape, so that it need not be installed.
import { type Heard, openStream } from './chat-stream.js';
import type { Client } from './client.js';
import { segment } from './http.js';

type PageMessage = { role: string; metadata?: unknown; parts: readonly object[] };

interface ChatEndpoint {
  api: string;
  fetch(path: string | URL | Request, init?: RequestInit): Promise<Response>;
  prepareSendMessagesRequest(request: {
    id: string;
    messages: readonly (PageMessage & { id: string })[];
    trigger: string;
    messageId: string | undefined;
  }): { body: object };
}

/** A page that resumes at each error must not do so in a tight loop. */
const LEAST_RESUME_GAP_MS = 500;

/**
 * The options of a `DefaultChatTransport` for one agent. Requests carry the client's key, are tried again while the server is
 * away, and send no history. A refusal is a `PerdureError`. After any other error, call `resumeStream()`.
 */
export function chatEndpoint(client: Client, agent: string): ChatEndpoint {
  let nextResumeAt = 0;
  const chats = new Map<string, Heard>();
  return {
    api: `/v1/chat/${segment(agent)}`,
    async fetch(path, init = {}) {
      if (init.method === 'GET') {
        const waitMs = nextResumeAt - Date.now();
        nextResumeAt = Date.now() + Math.max(0, waitMs) + LEAST_RESUME_GAP_MS;
        if (waitMs > 0) await new Promise((resolve) => setTimeout(resolve, waitMs));
      }
      const { id = String(path).split('/').at(-2), trigger, messageId } = JSON.parse(String(init.body ?? '{}'));
      const heard = chats.get(id) ?? {};
      chats.set(id, heard);
      const from = init.method === 'GET' && heard.reply ? `?from=${segment(heard.reply)}` : '';
      return openStream(client.http, `${path}${from}`, init, heard, trigger === 'submit-message' && !messageId);
    },
    prepareSendMessagesRequest({ id, messages, trigger, messageId }) {
      const answered = messages.find((each) => each.id === messageId && each.role === 'assistant');
      const message = answered ?? messages.at(-1);
      // If a message is queued behind the reply that has answers, the SDK may name that message.
      const behind = message?.role === 'user' && hasAnswers({ messages });
      return { body: { id, message, trigger, messageId, ...(behind && { messages: [latestReply(messages)] }) } };
    },
  };
}

/**
 * For `useChat`'s `sendAutomaticallyWhen`: true once the page has answered an approval, a question or a client tool that
 * the server waits for. Unlike the AI SDK's own tests, it is not held up by a call beside it that waits for staff.
 */
export function hasAnswers({ messages }: { messages: readonly PageMessage[] }): boolean {
  const { metadata, parts = [] } = latestReply(messages) ?? {};
  const { open = [] }: { open?: string[] } = Object(metadata);
  return parts.some((part) => {
    const { toolCallId, state } = Object(part);
    return open.includes(toolCallId) && /^(approval-responded|output-)/.test(state);
  });
}

function latestReply(messages: readonly PageMessage[]): PageMessage | undefined {
  return messages.findLast(({ role }) => role === 'assistant');
}
