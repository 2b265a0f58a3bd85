import { useChat } from '@ai-sdk/react';
import { DefaultChatTransport, type UIMessage } from 'ai';
import { type ChatMessage, hasAnswers } from 'perdure/client';
import { useEffect, useState } from 'react';
import { patientFetch, Refusal } from './patient-fetch';

export type Message = UIMessage<ChatMessage['metadata']>;
export type SupportChat = ReturnType<typeof useSupportChat>;

const RESUME_MS = 250;

export const textOf = ({ parts }: Message) => parts.map((part) => (part.type === 'text' ? part.text : '')).join('');

export function useSupportChat(id: string, history: ChatMessage[]) {
  const [away, setAway] = useState(false);
  // A message's text is kept until the server has it. If the page is left before that, it is back in the box next time.
  const unsentKey = `unsent:${id}`;
  const chat = useChat<Message>({
    id,
    messages: history,
    resume: history.length > 0,
    transport: new DefaultChatTransport({
      api: '/agents/v1/chat/support',
      // Keeps the stream open while staff decide, and lets a resume replay a reply that has ended meanwhile.
      headers: { 'Perdure-Follow': 'true' },
      prepareSendMessagesRequest({ id, messages, trigger, messageId }) {
        const message = messages.at(-1);
        if (message?.role === 'user') sessionStorage.setItem(unsentKey, textOf(message));
        // The server has the history, so earlier uploads need not be sent again.
        return { body: { id, message, trigger, messageId } };
      },
      async fetch(url, init) {
        const response = await patientFetch(url, init, () => setAway(true)).finally(() => setAway(false));
        if (init?.method === 'POST') sessionStorage.removeItem(unsentKey);
        return response;
      },
    }),
    sendAutomaticallyWhen: hasAnswers,
    onToolCall({ toolCall: { toolName: tool, toolCallId } }) {
      if (tool === 'get_time_zone')
        void chat.addToolOutput({ tool, toolCallId, output: Intl.DateTimeFormat().resolvedOptions().timeZone });
    },
  });

  // Any error but a refusal means that the stream broke off. Resuming replays the reply, as the server now has it.
  const { error, status, resumeStream } = chat;
  const refusal = error instanceof Refusal ? error : undefined;
  useEffect(() => {
    if (!error || error instanceof Refusal) return;
    const timer = setTimeout(resumeStream, RESUME_MS);
    return () => clearTimeout(timer);
  }, [error, resumeStream]);

  const unsent = sessionStorage.getItem(unsentKey) ?? '';
  return { ...chat, away, refusal, unsent, busy: status !== 'ready' && !refusal };
}
