/** An `AbortController` for calls that are many and quick. A signal costs more than such a call, so none is made until it is read. */
export class Abort {
  aborted = false;
  /** For the one who makes the call. */
  onAbort: (() => void) | undefined;
  readonly #controller = new AbortController();

  get signal(): AbortSignal {
    return this.#controller.signal;
  }

  abort(reason?: Error): void {
    this.aborted = true;
    this.#controller.abort(reason);
    this.onAbort?.();
  }
}
