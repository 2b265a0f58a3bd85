import type { SessionState } from 'perdure/client';
import type { ReactNode } from 'react';
import { causeOf } from '../data/holds';
import { Time } from '../ui/time';

export function HoldNotice({ held }: Pick<SessionState, 'held'>): ReactNode {
  if (!held) return null;
  return (
    <p className="notice warn" role="status">
      <b>
        Held <Time at={held.since} />, because {causeOf(held.reason)}.
      </b>{' '}
      {held.message}
    </p>
  );
}
