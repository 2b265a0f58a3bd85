const SWEEP_MS = 60_000;

/** Token buckets by key. One that has filled up again is forgotten, so their number follows the callers that are active. */
export class Buckets {
  readonly #buckets = new Map<string, { tokens: number; filledAt: number; fullAt: number }>();
  #sweptAt = performance.now();

  /** Takes one token from a bucket that holds `size`. Gives the seconds to wait if there is none, and otherwise 0. */
  take(key: string, perSecond: number, size: number): number {
    const now = performance.now();
    if (now - this.#sweptAt > SWEEP_MS) this.#sweep(now);
    const most = Math.max(1, size);
    const { tokens: left, filledAt } = this.#buckets.get(key) ?? { tokens: most, filledAt: now };
    const tokens = Math.min(most, left + ((now - filledAt) / 1000) * perSecond) - 1;
    if (tokens < 0) return Math.ceil(-tokens / perSecond);
    this.#buckets.set(key, { tokens, filledAt: now, fullAt: now + ((most - tokens) / perSecond) * 1000 });
    return 0;
  }

  #sweep(now: number): void {
    for (const [key, { fullAt }] of this.#buckets) if (fullAt <= now) this.#buckets.delete(key);
    this.#sweptAt = now;
  }
}
