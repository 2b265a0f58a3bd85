import { useChat } from '@ai-sdk/react';
import type { ChatMessage } from 'perdure/client';
import { useEffect, useState } from 'react';
import { connect } from './connect';
import { Refusal } from './patient-fetch';

export type SupportChat = ReturnType<typeof useSupportChat>;

const RESUME_MS = 250;

const isUnfinished = ({ role, metadata }: ChatMessage) =>
  role === 'user' || metadata?.status === 'running' || metadata?.status === 'waiting';

export function useSupportChat(id: string, history: ChatMessage[]) {
  const [away, setAway] = useState(false);
  // Give `useChat` a Chat, and not its options. With options it loses the transport's `resumeStreamIsReplay`, and after a
  // broken connection it adds the replayed reply to the words that it already shows.
  const [chat] = useState(() => connect(id, history, setAway));
  const helpers = useChat({ chat, resume: history.slice(-1).some(isUnfinished) });
  useEffect(() => () => void chat.stop(), [chat]);

  // Any error but a refusal means that the stream broke off. Resuming replays the reply, as the server now has it.
  const { error, status } = helpers;
  useEffect(() => {
    if (!error || error instanceof Refusal) return;
    const timer = setTimeout(chat.resumeStream, RESUME_MS);
    return () => clearTimeout(timer);
  }, [error, chat]);

  const refusal = error instanceof Refusal ? error : undefined;
  return { ...helpers, away, refusal, busy: status !== 'ready' && !refusal };
}
