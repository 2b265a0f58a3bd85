import type { ChatMessage } from 'perdure/client';
import { useEffect } from 'react';
import { client } from '../client';
import { Composer } from './composer';
import { unsentKey } from './connect';
import { Reply } from './reply';
import { Said } from './said';
import { useSupportChat } from './use-support-chat';
import { Welcome } from './welcome';

export function Chat({ id, history, onChange }: { id: string; history: ChatMessage[]; onChange(): void }) {
  const chat = useSupportChat(id, history);
  const { messages, status, busy, away, refusal } = chat;
  const last = messages.at(-1);
  const working = busy && last?.metadata?.status !== 'waiting';

  // The list of past chats shows this one's title and status.
  useEffect(onChange, [last?.id, last?.metadata?.status]);

  return (
    <>
      <div className="scroller">
        <div className="thread" role="log" aria-label="Conversation" aria-busy={working}>
          {messages.length === 0 && <Welcome onPick={(text) => chat.sendMessage({ text })} />}
          {messages.map((message) =>
            message.role === 'user' ? (
              <Said key={message.id} message={message} chat={chat} />
            ) : (
              <Reply key={message.id} message={message} chat={chat} />
            ),
          )}
          {working && <span className="working" />}
        </div>
      </div>
      <footer>
        <p className="away" role="status">
          {away && 'Reconnecting to the server…'}
        </p>
        {refusal && (
          <p className="error" role="alert">
            {refusal.message}
            <button type="button" onClick={() => location.reload()}>
              Reload
            </button>
          </p>
        )}
        <Composer
          draft={sessionStorage.getItem(unsentKey(id)) ?? ''}
          disabled={status !== 'ready'}
          onSend={(text, files) => chat.sendMessage({ text, files })}
          // The SDK's own `stop` would only stop listening. This ends the turn, and the stream then ends too.
          onStop={status === 'streaming' ? () => client.session(id).cancel() : undefined}
        />
      </footer>
    </>
  );
}
