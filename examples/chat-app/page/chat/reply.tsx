import { isStaticToolUIPart } from 'ai';
import { Icon } from '../icon';
import type { Message } from './connect';
import { focusComposer } from './text-box';
import { ToolCall } from './tool-call';
import type { SupportChat } from './use-support-chat';

export function Reply({ message: { id, parts, metadata }, chat }: { message: Message; chat: SupportChat }) {
  function regenerate() {
    void chat.regenerate();
    focusComposer();
  }

  return (
    <article className="reply" aria-label="Support">
      {parts.map((part, index) => (
        <Part key={index} part={part} chat={chat} />
      ))}
      {metadata?.error && (
        <p className="error" role="alert">
          {metadata.error}
        </p>
      )}
      {metadata?.status === 'cancelled' && <small>Stopped</small>}
      {id === chat.messages.at(-1)?.id && chat.status === 'ready' && metadata?.status !== 'waiting' && (
        <button type="button" className="quiet" onClick={regenerate}>
          <Icon name="redo" /> Regenerate
        </button>
      )}
    </article>
  );
}

function Part({ part, chat }: { part: Message['parts'][number]; chat: SupportChat }) {
  if (part.type === 'text') return <p className="text">{part.text}</p>;
  if (isStaticToolUIPart(part)) return <ToolCall part={part} chat={chat} />;
  if (part.type === 'reasoning')
    return (
      <details open={part.state === 'streaming'}>
        <summary>Reasoning</summary>
        <p>{part.text}</p>
      </details>
    );
  if (part.type === 'data-waiting' && Object(part.data).open)
    return (
      <p className="note">
        <strong>Waiting for a member of staff.</strong> You can close this page: the answer will be here when you
        return.
      </p>
    );
  return null;
}
