import { type ReactNode, useState } from 'react';
import { asText, compact } from '../data/format';
import { Button } from './button';

const FIRST_CHARS = 6000;
// These draw nothing or reorder what is drawn, so a call could be made to look like another.
const UNSEEN = /[\u200b\u202a-\u202e\u2060\u2066-\u2069\u{e0000}-\u{e007f}]/gu;

/** Anything that a person, a model or a tool wrote. It is only ever text, and a long one opens on request. */
export function Value({ value, prose }: { value: unknown; prose?: boolean }): ReactNode {
  const [whole, setWhole] = useState(false);
  const text = asText(value);
  const cut = !whole && text.length > FIRST_CHARS;
  const shown = cut ? text.slice(0, FIRST_CHARS) : text;
  return (
    <div className={prose && typeof value === 'string' ? 'prose' : 'code'}>
      {prose ? shown : shown.replace(UNSEEN, (character) => `\\u{${character.codePointAt(0)?.toString(16)}}`)}
      {cut && <Button onClick={() => setWhole(true)}>Show {compact(text.length - FIRST_CHARS)} more characters</Button>}
    </div>
  );
}

export function Labelled({ label, value }: { label: string; value: unknown }): ReactNode {
  if (value === undefined || value === null) return null;
  return (
    <div className="labelled">
      <h4>{label}</h4>
      <Value value={value} />
    </div>
  );
}
