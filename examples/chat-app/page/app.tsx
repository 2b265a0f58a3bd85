import { generateId } from 'ai';
import type { ChatMessage, SessionState } from 'perdure/client';
import { useCallback, useEffect, useState, useSyncExternalStore } from 'react';
import type { Account } from '../server/sign-in';
import { Chat } from './chat/chat';
import { client } from './client';
import { Icon } from './icon';
import { Sidebar } from './sidebar';

/** The chat's id is in the address, so a reload comes back to it. With none there, a new chat begins. */
function chatId(): string {
  if (!location.hash) history.replaceState(null, '', `#${generateId()}`);
  return location.hash.slice(1);
}

function onHashChange(listener: () => void) {
  addEventListener('hashchange', listener);
  return () => removeEventListener('hashchange', listener);
}

export function App({ user = '', model }: Account) {
  const id = useSyncExternalStore(onHashChange, chatId);
  const [chats, setChats] = useState<SessionState[]>([]);
  // If the list is refused, so is the chat beside it, which shows why.
  const listChats = useCallback(() => void client.sessions().then(({ items }) => setChats(items), console.warn), []);

  return (
    <div className="app">
      <Sidebar user={user} chats={chats} current={id} />
      <main>
        <header className="bar">
          <button type="button" className="quiet menu" popoverTarget="sidebar" aria-label="Past chats">
            <Icon name="menu" />
          </button>
          <h1>{chats.find((chat) => chat.id === id)?.title ?? 'New chat'}</h1>
          <span className="badge">{model ?? 'Stand-in model, not AI'}</span>
        </header>
        <StoredChat key={id} id={id} onChange={listChats} />
      </main>
    </div>
  );
}

/** Loads a chat's history. A chat that has no message yet is not found, and starts empty. */
function StoredChat({ id, onChange }: { id: string; onChange(): void }) {
  const [loaded, setLoaded] = useState<ChatMessage[] | Error>();
  useEffect(() => {
    const loading = client.session(id).messages();
    loading.then(setLoaded, (error) => setLoaded(error.code === 'not_found' ? [] : error));
  }, [id]);

  if (loaded instanceof Error)
    return (
      <p className="error" role="alert">
        {loaded.message}
      </p>
    );
  return loaded && <Chat id={id} history={loaded} onChange={onChange} />;
}
