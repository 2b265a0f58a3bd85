/** Reads the `data` of server-sent events from chunks that may be cut anywhere. An unfinished event is never given. */
export class SseParser {
  readonly #decoder = new TextDecoder();
  #partLine = '';
  #data: string[] = [];

  /** The data of each event that this chunk completes. */
  push(chunk: Uint8Array): string[] {
    const events: string[] = [];
    const pieces = this.#decoder.decode(chunk, { stream: true }).split('\n');
    const unfinished = pieces.pop() ?? '';
    for (const piece of pieces) {
      const line = (this.#partLine + piece).replace(/\r$/, '');
      this.#partLine = '';
      if (line.startsWith('data:')) this.#data.push(line.slice(line.startsWith('data: ') ? 6 : 5));
      else if (line === '' && this.#data.length > 0) events.push(this.#data.splice(0).join('\n'));
    }
    this.#partLine += unfinished;
    return events;
  }
}
