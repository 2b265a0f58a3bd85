// As many as one call makes by default before it gives up.
const FAILURES_IN_A_ROW = 5;

/** Which models are down, as far as this process's own calls show. A call that meets one is held without retrying first. */
export class Outages {
  /** How long a failure that may pass holds a session. */
  readonly limitMs: number;
  readonly #failures = new Map<string, number>();

  constructor(limitMs: number) {
    this.limitMs = limitMs;
  }

  /** Counts a passing failure, and returns whether the model is down. */
  failed(model: string): boolean {
    const failures = (this.#failures.get(model) ?? 0) + 1;
    this.#failures.set(model, failures);
    return failures >= FAILURES_IN_A_ROW;
  }

  /** Returns whether the model had been down. */
  answered(model: string): boolean {
    const failures = this.#failures.get(model) ?? 0;
    this.#failures.delete(model);
    return failures >= FAILURES_IN_A_ROW;
  }
}
