import { type ReactNode, useEffect, useState } from 'react';
import { go, href } from '../data/route';
import { Button } from '../ui/button';
import { Dialog } from '../ui/dialog';
import { SECTIONS } from './sections';

const HELP = [
  ['/', 'Search, or write a message'],
  ['n', 'New session, task, prompt or budget'],
  ['j', 'Next row'],
  ['k', 'Previous row'],
  ['Ctrl Enter', 'Submit a form'],
  ...SECTIONS.map(({ letter, title }) => [`g ${letter}`, `Go to ${title}`]),
];

/** A view joins in by marking its controls with `aria-keyshortcuts`, and its rows with `data-row`. */
export function Shortcuts(): ReactNode {
  const [helping, setHelping] = useState(false);
  useEffect(listen, []);
  return (
    <span className="minor">
      <Button
        tone="quiet"
        icon="keyboard"
        aria-label="Shortcuts"
        title="Shortcuts (?)"
        aria-keyshortcuts="?"
        onClick={() => setHelping(true)}
      />
      {helping && (
        <Dialog title="Shortcuts" onClose={() => setHelping(false)}>
          {HELP.map(([keys, meaning]) => (
            <div key={keys} className="row">
              <span className="grow">{meaning}</span>
              <kbd>{keys}</kbd>
            </div>
          ))}
        </Dialog>
      )}
    </span>
  );
}

function listen(): () => void {
  let previous = '';
  function onKey(event: KeyboardEvent): void {
    const { key, target, metaKey, ctrlKey, altKey } = event;
    if (metaKey || ctrlKey || altKey || document.querySelector('dialog[open]')) return;
    if (target instanceof HTMLElement && target.matches('input, textarea, select')) {
      if (key === 'Escape') target.blur();
      return;
    }
    if (act(previous, key)) event.preventDefault();
    previous = key;
  }
  addEventListener('keydown', onKey);
  return () => removeEventListener('keydown', onKey);
}

function act(previous: string, key: string): boolean {
  const section = previous === 'g' && SECTIONS.find(({ letter }) => letter === key);
  const control = document.querySelector<HTMLElement>(`[aria-keyshortcuts="${CSS.escape(key)}"]`);
  if (section) go(href([section.name]));
  else if (key === 'j' || key === 'k') moveFocus(key === 'j' ? 1 : -1);
  else if (control instanceof HTMLButtonElement) control.click();
  else if (control) control.focus();
  else return false;
  return true;
}

function moveFocus(step: number): void {
  const rows = [...document.querySelectorAll<HTMLElement>('main [data-row]')];
  rows[Math.max(0, rows.findIndex((row) => row.matches(':focus')) + step)]?.focus();
}
