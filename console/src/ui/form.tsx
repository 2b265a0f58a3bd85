import type { ComponentProps, KeyboardEvent, ReactNode, SyntheticEvent } from 'react';
import { useAction } from '../data/action';
import { type Values, valuesOf } from '../data/form';
import { Button } from './button';
import { Problem } from './states';

interface FormProps {
  verb: string;
  onSubmit(values: Values): Promise<unknown>;
  onCancel?(): void;
  children: ReactNode;
}

export function Form({ verb, onSubmit, onCancel, children }: FormProps): ReactNode {
  const action = useAction();
  function submit(event: SyntheticEvent<HTMLFormElement>): void {
    event.preventDefault();
    const values = valuesOf(event.currentTarget);
    if (!action.busy) void action.run(() => onSubmit(values));
  }
  function submitOnChord({ key, metaKey, ctrlKey, currentTarget }: KeyboardEvent<HTMLFormElement>): void {
    if (key === 'Enter' && (metaKey || ctrlKey)) currentTarget.requestSubmit();
  }
  return (
    <form className="stack" onSubmit={submit} onKeyDown={submitOnChord}>
      {children}
      <Problem error={action.error} />
      <div className="row actions">
        <Button type="submit" tone="primary" disabled={action.busy}>
          {verb}
        </Button>
        {onCancel && <Button onClick={onCancel}>Cancel</Button>}
      </div>
    </form>
  );
}

type Caption = { label: string; hint?: string };

export function Input({ label, hint, ...rest }: Caption & ComponentProps<'input'>): ReactNode {
  return (
    <label className="field">
      <span>{label}</span>
      <input autoComplete="off" {...rest} />
      {hint && <small>{hint}</small>}
    </label>
  );
}

export function TextArea({ label, hint, ...rest }: Caption & ComponentProps<'textarea'>): ReactNode {
  return (
    <label className="field">
      <span>{label}</span>
      <textarea rows={3} {...rest} />
      {hint && <small>{hint}</small>}
    </label>
  );
}

/** Each option is a value, or a value and its text. */
type Choices = { options: readonly (string | readonly [string, string])[] } & ComponentProps<'select'>;

export function Choice({ options, ...rest }: Choices): ReactNode {
  const pairs = options.map((option) => (typeof option === 'string' ? [option, option] : option));
  return (
    <select {...rest}>
      {pairs.map(([value, text]) => (
        <option key={value} value={value}>
          {text}
        </option>
      ))}
    </select>
  );
}

export function Select({ label, hint, ...rest }: Caption & Choices): ReactNode {
  return (
    <div className="field">
      <span>{label}</span>
      <Choice aria-label={label} {...rest} />
      {hint && <small>{hint}</small>}
    </div>
  );
}
