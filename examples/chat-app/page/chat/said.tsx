import { useState } from 'react';
import { Icon } from '../icon';
import { type Message, textOf } from './connect';
import { focusComposer, TextBox } from './text-box';
import type { SupportChat } from './use-support-chat';

/** A customer's message. Editing it replaces all that followed. */
export function Said({ message, chat }: { message: Message; chat: SupportChat }) {
  const [editing, setEditing] = useState(false);
  const text = textOf(message);
  const files = message.parts.filter((part) => part.type === 'file');

  function close() {
    setEditing(false);
    focusComposer();
  }

  function save(form: FormData) {
    if (chat.busy) return;
    void chat.sendMessage({ text: String(form.get('text')), files, messageId: message.id });
    close();
  }

  if (editing)
    return (
      <form className="editor" action={save} onKeyDown={({ key }) => key === 'Escape' && close()}>
        <TextBox name="text" aria-label="Edit your message" defaultValue={text} required />
        <div className="actions">
          <button type="button" onClick={close}>
            Cancel
          </button>
          <button type="submit" className="primary" disabled={chat.busy}>
            Save
          </button>
        </div>
      </form>
    );

  return (
    <article className="said" aria-label="You">
      <div className="files">
        {files.map(({ url, filename, mediaType }) => (
          <a key={filename} className="file" href={url} download={filename}>
            {mediaType.startsWith('image/') ? <img src={url} alt="" /> : <Icon name="clip" />} {filename}
          </a>
        ))}
      </div>
      <button
        type="button"
        className="quiet round"
        aria-label="Edit"
        disabled={chat.busy}
        onClick={() => setEditing(true)}
      >
        <Icon name="edit" />
      </button>
      <p>{text}</p>
    </article>
  );
}
