import { type ReactNode, useEffect, useRef } from 'react';
import type { Values } from '../data/form';
import { Button } from './button';
import { Form } from './form';

interface Props {
  title: string;
  onClose(): void;
  children: ReactNode;
}

/** The browser's own modal, which traps the focus and closes on Escape. */
export function Dialog({ title, onClose, children }: Props): ReactNode {
  const dialog = useRef<HTMLDialogElement>(null);
  useEffect(() => {
    dialog.current?.showModal();
    dialog.current?.querySelector<HTMLElement>('textarea, input')?.focus();
  }, []);
  return (
    <dialog ref={dialog} aria-label={title} onClose={onClose}>
      <div className="stack">
        <header className="row">
          <h2 className="grow">{title}</h2>
          <Button tone="quiet" icon="close" aria-label="Close" onClick={() => dialog.current?.close()} />
        </header>
        {children}
      </div>
    </dialog>
  );
}

/** It closes once `onSubmit` has succeeded. After a failure it keeps what was typed. */
export function FormDialog(props: Props & { verb: string; onSubmit(values: Values): Promise<unknown> }): ReactNode {
  const { title, verb, onSubmit, onClose, children } = props;
  return (
    <Dialog title={title} onClose={onClose}>
      <Form verb={verb} onSubmit={(values) => onSubmit(values).then(onClose)} onCancel={onClose}>
        {children}
      </Form>
    </Dialog>
  );
}
