import type { Interval } from 'perdure/client';
import type { ReactNode } from 'react';

export interface Bar {
  id: string;
  label: string;
  /** One for each series. */
  values: number[];
  /** A confidence interval around the total. */
  interval?: Interval;
}

interface Props {
  title: string;
  series: readonly string[];
  bars: readonly Bar[];
  format(value: number): string;
  /** The top of the axis. By default a round number above the tallest bar. */
  top?: number;
}

const MOST_LABELS = 8;

/** Stacked bars. Each can be focused, and then shows its figures. */
export function BarChart({ title, series, bars, format, top = roundTop(bars) }: Props): ReactNode {
  const height = (value: number): string => `${(value / top) * 100}%`;
  const labelEvery = Math.ceil(bars.length / MOST_LABELS);
  return (
    <figure className="card chart">
      <figcaption className="row">
        <h2 className="grow">{title}</h2>
        {series.length > 1 &&
          series.map((name, index) => (
            <span key={name} className={`legend series-${index}`}>
              {name}
            </span>
          ))}
      </figcaption>
      <div className="plot">
        {[0, 0.5, 1].map((share) => (
          <span key={share} className="gridline" style={{ bottom: `${share * 100}%` }}>
            <span>{format(top * share)}</span>
          </span>
        ))}
        {bars.map(({ id, label, values, interval }, place) => (
          <button type="button" key={id} className="bar" aria-label={`${label}: ${format(sum(values))}`}>
            {series.map((name, index) => (
              <span key={name} className={`part series-${index}`} style={{ height: height(values[index] ?? 0) }} />
            ))}
            {interval && (
              <span
                className="whisker"
                style={{ bottom: height(interval.low), height: height(interval.high - interval.low) }}
              />
            )}
            {place % labelEvery === 0 && <span className="tick">{label}</span>}
            <span className={place < bars.length / 2 ? 'tip' : 'tip leftward'}>
              <b>{`${label}: ${format(sum(values))}`}</b>
              {interval && <span>{`${format(interval.low)} to ${format(interval.high)}`}</span>}
              {series.length > 1 &&
                series.map((name, index) => <span key={name}>{`${name}: ${format(values[index] ?? 0)}`}</span>)}
            </span>
          </button>
        ))}
      </div>
    </figure>
  );
}

export function sum(values: readonly number[]): number {
  return values.reduce((total, value) => total + value, 0);
}

function roundTop(bars: readonly Bar[]): number {
  const tallest = Math.max(...bars.map(({ values }) => sum(values)), 0) || 1;
  const magnitude = 10 ** Math.floor(Math.log10(tallest));
  return Math.ceil(tallest / magnitude) * magnitude;
}
