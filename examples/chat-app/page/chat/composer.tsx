import { convertFileListToFileUIParts, type FileUIPart } from 'ai';
import { type ChangeEvent, type SubmitEvent, useState } from 'react';
import { Icon } from '../icon';
import { TextBox } from './text-box';

interface Props {
  draft: string;
  disabled: boolean;
  onSend(text: string, files: FileUIPart[]): void;
  onStop?(): void;
}

export function Composer({ draft, disabled, onSend, onStop }: Props) {
  const [text, setText] = useState(draft);
  const [files, setFiles] = useState<FileUIPart[]>([]);
  const ready = !disabled && text.trim() !== '';

  async function attach({ target }: ChangeEvent<HTMLInputElement>) {
    setFiles([...files, ...(await convertFileListToFileUIParts(target.files ?? undefined))]);
    target.value = '';
  }

  function submit(event: SubmitEvent) {
    event.preventDefault();
    if (!ready) return;
    onSend(text, files);
    setText('');
    setFiles([]);
  }

  return (
    <form className="composer" onSubmit={submit}>
      <div className="files">
        {files.map((file) => (
          <button
            key={file.filename}
            type="button"
            className="file"
            aria-label={`Remove ${file.filename}`}
            onClick={() => setFiles(files.filter((each) => each !== file))}
          >
            {file.filename} <Icon name="cross" />
          </button>
        ))}
      </div>
      <label className="button quiet round" title="Attach a file">
        <Icon name="clip" />
        <input type="file" multiple accept="image/*,text/*,.pdf" aria-label="Attach a file" onChange={attach} />
      </label>
      <TextBox
        aria-label="Message"
        placeholder="Ask about an order"
        value={text}
        onChange={(event) => setText(event.target.value)}
      />
      {onStop ? (
        <button type="button" className="primary round" aria-label="Stop" onClick={onStop}>
          <Icon name="stop" />
        </button>
      ) : (
        <button type="submit" className="primary round" aria-label="Send" disabled={!ready}>
          <Icon name="send" />
        </button>
      )}
    </form>
  );
}
