import type { ReactNode } from 'react';

/** A bar that is filled to `share`, with a lighter part from `from` to `to`. All are from 0 to 1. */
export function Meter({
  share,
  from = 0,
  to = 0,
  tone = '',
}: {
  share: number;
  from?: number;
  to?: number;
  tone?: string;
}): ReactNode {
  const along = (part: number): string => `${Math.min(1, Math.max(0, part)) * 100}%`;
  return (
    <span className={`meter ${tone}`} aria-hidden="true">
      <span className="range" style={{ left: along(from), width: along(to - from) }} />
      <span style={{ width: along(share) }} />
    </span>
  );
}
