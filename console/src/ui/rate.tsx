import type { Interval } from 'perdure/client';
import type { ReactNode } from 'react';
import { percent } from '../data/format';
import { Meter } from './meter';

export function Rate({ share, interval }: { share: number; interval?: Interval }): ReactNode {
  return (
    <span className="rate" title={interval && `${percent(interval.low)} to ${percent(interval.high)}`}>
      <Meter share={share} /> {percent(share)}
    </span>
  );
}
