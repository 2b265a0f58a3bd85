import type { Span } from 'perdure/client';
import { type ReactNode, useState } from 'react';
import { dollars, duration } from '../data/format';
import { href } from '../data/route';
import { Button } from '../ui/button';
import { rowsOf, scaleOf } from './scale';

const ROWS_AT_ONCE = 200;

/** One turn, on a time axis of its own. */
export function Waterfall({
  id,
  turn,
  selected,
  shortenWaits,
}: {
  id: string;
  turn: Span;
  selected?: string;
  shortenWaits: boolean;
}): ReactNode {
  const [shown, setShown] = useState(ROWS_AT_ONCE);
  const now = Date.now();
  const rows = rowsOf(turn);
  const place = scaleOf(rows, now, shortenWaits);
  return (
    <div className="card waterfall">
      {rows.slice(0, shown).map(({ span, depth }) => {
        const { kind, name, status, start, usage } = span;
        const end = Math.max(start, span.end ?? now);
        return (
          <a
            key={span.id}
            href={href(['sessions', id, 'trace'], { span: span.id })}
            aria-current={span.id === selected}
            data-kind={status === 'error' ? status : kind}
            data-row
          >
            <span className="clip" style={{ paddingLeft: depth * 14 }}>
              <b>{kind}</b> {name} {status !== 'ok' && <span className="muted">({status})</span>}
            </span>
            <span className="track">
              <span style={{ left: `${place(start) * 100}%`, width: `${(place(end) - place(start)) * 100}%` }} />
            </span>
            <span className="figure">{duration(end - start)}</span>
            <span className="figure minor">{usage.usd > 0 && dollars(usage.usd)}</span>
          </a>
        );
      })}
      {rows.length > shown && (
        <Button onClick={() => setShown(shown + ROWS_AT_ONCE)}>Show more of {rows.length - shown}</Button>
      )}
    </div>
  );
}
