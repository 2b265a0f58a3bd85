// All that joins the AI SDK's chat to Perdure.
import { Chat } from '@ai-sdk/react';
import { DefaultChatTransport, type UIMessage } from 'ai';
import { type ChatMessage, hasAnswers } from 'perdure/client';
import { patientFetch } from './patient-fetch';

export type Message = UIMessage<ChatMessage['metadata']>;

export const textOf = ({ parts }: Message) => parts.map((part) => (part.type === 'text' ? part.text : '')).join('');

/** A message's text is kept here until the server has it. If the page is left first, it is back in the box next time. */
export const unsentKey = (chatId: string) => `unsent:${chatId}`;

export function connect(id: string, history: ChatMessage[], setAway: (away: boolean) => void): Chat<Message> {
  const chat = new Chat<Message>({
    id,
    messages: history,
    transport: new DefaultChatTransport({
      api: '/agents/v1/chat/support',
      // Keeps the stream open while staff decide, and lets a resume replay a reply that has ended meanwhile.
      headers: { 'Perdure-Follow': 'true' },
      prepareSendMessagesRequest({ messages, trigger, messageId }) {
        const message = messages.at(-1);
        if (message?.role === 'user') sessionStorage.setItem(unsentKey(id), textOf(message));
        // The server has the history, so earlier uploads need not be sent again.
        return { body: { id, message, trigger, messageId } };
      },
      async fetch(url, init) {
        const response = await patientFetch(url, init, () => setAway(true)).finally(() => setAway(false));
        if (init?.method === 'POST') sessionStorage.removeItem(unsentKey(id));
        return response;
      },
    }),
    sendAutomaticallyWhen: hasAnswers,
    onToolCall({ toolCall: { toolName: tool, toolCallId } }) {
      if (tool === 'get_time_zone')
        void chat.addToolOutput({ tool, toolCallId, output: Intl.DateTimeFormat().resolvedOptions().timeZone });
    },
  });
  return chat;
}
