import type { Span } from 'perdure/client';

export type Row = { span: Span; depth: number };

// A day's wait for a person would otherwise leave every call too thin to see.
const LONGEST_DRAWN_WAIT_MS = 500;

export function rowsOf(span: Span, depth = 0): Row[] {
  return [{ span, depth }, ...span.children.flatMap((child) => rowsOf(child, depth + 1))];
}

/** Gives a time's place along a turn, from 0 to 1. With `shortenWaits`, stretches in which something waits are squeezed. */
export function scaleOf(rows: readonly Row[], now: number, shortenWaits: boolean): (time: number) => number {
  const spans = rows.map(({ span }) => span);
  const start = spans[0]?.start ?? now;
  const end = spans.reduce((latest, span) => Math.max(latest, span.end ?? now), start);
  const waits = shortenWaits
    ? merged(
        spans.filter(({ kind }) => kind === 'request' || kind === 'wait'),
        now,
      )
    : [];
  const drawn = (time: number): number =>
    waits.reduce((ms, [from, to]) => {
      const dropped = Math.max(0, 1 - LONGEST_DRAWN_WAIT_MS / (to - from));
      return ms - dropped * Math.max(0, Math.min(time, to) - from);
    }, time - start);
  const length = drawn(end) || 1;
  return (time) => drawn(time) / length;
}

function merged(spans: readonly Span[], now: number): [from: number, to: number][] {
  const stretches: [number, number][] = [];
  for (const { start, end } of spans.toSorted((a, b) => a.start - b.start)) {
    const last = stretches.at(-1);
    if (last && start <= last[1]) last[1] = Math.max(last[1], end ?? now);
    else stretches.push([start, end ?? now]);
  }
  return stretches;
}
