import { SdkError, SdkErrorCode } from '@modelcontextprotocol/client';

/** Times a call's silence. The client's own timer would also run while the server waits for a person's answer. */
export class Silence {
  readonly #abort = new AbortController();
  readonly #ms: number;
  #timer: NodeJS.Timeout | undefined;
  #excuses = 0;

  constructor(ms: number) {
    this.#ms = ms;
    this.restart();
  }

  /** Aborts once the silence has lasted too long. */
  get signal(): AbortSignal {
    return this.#abort.signal;
  }

  restart(): void {
    clearTimeout(this.#timer);
    if (this.#excuses > 0) return;
    const timeOut = (): void => this.#abort.abort(new SdkError(SdkErrorCode.RequestTimeout, 'Request timed out'));
    this.#timer = setTimeout(timeOut, this.#ms);
  }

  /** Stops the clock until `waiting` settles. */
  excusing<Value>(waiting: Promise<Value>): Promise<Value> {
    this.end();
    return waiting.finally(() => {
      this.#excuses--;
      this.restart();
    });
  }

  end(): void {
    this.#excuses++;
    clearTimeout(this.#timer);
  }
}
