import type { ComponentProps, KeyboardEvent } from 'react';

/** Enter submits the form, and Shift+Enter begins a new line. */
function submitOnEnter(event: KeyboardEvent<HTMLTextAreaElement>) {
  if (event.key !== 'Enter' || event.shiftKey || event.nativeEvent.isComposing) return;
  event.preventDefault();
  event.currentTarget.form?.requestSubmit();
}

export function TextBox(props: ComponentProps<'textarea'>) {
  // biome-ignore lint/a11y/noAutofocus: it appears when the customer opens a chat or an edit, in order to type
  return <textarea rows={1} autoFocus onKeyDown={submitOnEnter} {...props} />;
}

/** For a button that goes away once it is pressed, and would take the keyboard's focus with it. */
export function focusComposer() {
  document.querySelector<HTMLElement>('.composer textarea')?.focus();
}
