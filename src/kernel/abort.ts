/** An `AbortController` for calls that are many and quick. A signal costs more than such a call, so none is made until it is read. */
export class Abort {
  aborted = false;
  /** For the one who makes the call. */
  onAbort: (() => void) | undefined;
  #controller: AbortController | undefined;
  #reason: Error | undefined;

  get signal(): AbortSignal {
    this.#controller ??= new AbortController();
    if (this.aborted) this.#controller.abort(this.#reason);
    return this.#controller.signal;
  }

  abort(reason?: Error): void {
    if (this.aborted) return;
    this.aborted = true;
    this.#reason = reason;
    this.#controller?.abort(reason);
    this.onAbort?.();
  }
}
