// All that joins the AI SDK's chat to Perdure.
import { useChat } from '@ai-sdk/react';
import { DefaultChatTransport } from 'ai';
import { type ChatMessage, chatEndpoint, hasAnswers, PerdureError } from 'perdure/client';
import { client } from '../client';
import type { Message } from './message';

export type SupportChat = ReturnType<typeof useSupportChat>;

const transport = new DefaultChatTransport<Message>(chatEndpoint(client, 'support'));

export function useSupportChat(id: string, history: ChatMessage[]) {
  const chat = useChat<Message>({
    id,
    transport,
    messages: history,
    resume: history.length > 0,
    sendAutomaticallyWhen: hasAnswers,
    onError(error) {
      // Any error but a refusal means that the stream broke off. Resuming replays the reply, as the server now has it.
      if (!(error instanceof PerdureError)) void chat.resumeStream();
    },
    onToolCall({ toolCall: { toolName: tool, toolCallId } }) {
      if (tool === 'get_time_zone')
        void chat.addToolOutput({ tool, toolCallId, output: Intl.DateTimeFormat().resolvedOptions().timeZone });
    },
  });
  const refusal = chat.error instanceof PerdureError ? chat.error : undefined;
  return { ...chat, refusal, away: chat.status === 'error' && !refusal, busy: chat.status !== 'ready' && !refusal };
}
