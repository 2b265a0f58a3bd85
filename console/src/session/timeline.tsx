import type { Event } from 'perdure/client';
import type { ReactNode } from 'react';
import type { ForkPoint } from '../branches/fork-dialog';
import { gist } from '../data/format';
import { href } from '../data/route';
import { Button } from '../ui/button';
import { Disclosure } from '../ui/disclosure';
import { Value } from '../ui/value';

const CLOCK = new Intl.DateTimeFormat('en-GB', {
  hour: '2-digit',
  minute: '2-digit',
  second: '2-digit',
  fractionalSecondDigits: 3,
});

interface Props {
  id: string;
  events: readonly Event[];
  /** The event that a link points to. */
  at?: number;
  onFork(point: ForkPoint): void;
}

export function Timeline({ id, events, at, onFork }: Props): ReactNode {
  return (
    <ol className="card events">
      {events.map((event) => (
        <li key={event.seq} ref={event.seq === at ? reveal : undefined} aria-current={event.seq === at}>
          <Disclosure className="line" startOpen={event.seq === at} summary={<Summary event={event} />}>
            <Value value={event.data} />
            <div className="row">
              <Button icon="fork" needs="operator" onClick={() => onFork({ at: event.seq })}>
                Fork from here
              </Button>
              <a href={href(['sessions', id, 'timeline'], { at: event.seq })}>Link to this event</a>
            </div>
          </Disclosure>
        </li>
      ))}
    </ol>
  );
}

function Summary({ event: { seq, type, time, data } }: { event: Event }): ReactNode {
  const { key: _key, attempt: _attempt, ...rest } = data;
  return (
    <>
      <span className="seq">{seq}</span>
      <span className="id muted minor">{CLOCK.format(time)}</span>
      <span className="type" data-kind={data.error ? 'error' : type.split('.')[0]}>
        {type}
      </span>
      <span className="grow clip muted">{gist(rest)}</span>
    </>
  );
}

function reveal(element: HTMLElement | null): void {
  element?.scrollIntoView({ block: 'center' });
}
