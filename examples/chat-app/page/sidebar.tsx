import type { SessionState } from 'perdure/client';
import type { MouseEvent } from 'react';
import { Icon } from './icon';

const close = ({ currentTarget }: MouseEvent) => currentTarget.closest('aside')?.hidePopover();

/** On a narrow screen it is a popover, which the menu button opens. */
export function Sidebar({ user, chats, current }: { user: string; chats: SessionState[]; current: string }) {
  return (
    <aside id="sidebar" popover="auto">
      <p className="brand">
        <Icon name="bag" className="logo" /> Shop support
      </p>
      <a href="/" className="button">
        <Icon name="plus" /> New chat
      </a>
      <nav aria-labelledby="past-chats">
        <h2 id="past-chats">Past chats</h2>
        {chats.length === 0 && <small>None yet</small>}
        {chats.map(({ id, title, status }) => (
          <a key={id} href={`#${id}`} aria-current={id === current} onClick={close}>
            <span>{title || 'Untitled'}</span>
            {status === 'waiting' && <small className="badge waiting">Waiting</small>}
          </a>
        ))}
      </nav>
      <form method="post" action="/sign-out" className="user">
        <span className="avatar" aria-hidden>
          {user.at(-1)}
        </span>
        <p>
          {user} <small>Demo account</small>
        </p>
        <button type="submit" className="quiet">
          Sign out
        </button>
      </form>
    </aside>
  );
}
