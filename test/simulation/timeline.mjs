// Virtual time and seeded chance. Nothing in a simulation waits on anything else, so a seed fixes the whole run.
export class Timeline {
  now = Date.UTC(2030, 0, 1);
  #state;
  /** Latest first. */
  #events = [];

  constructor(seed) {
    this.#state = seed;
  }

  /** SplitMix32. */
  random() {
    this.#state = (this.#state + 0x9e3779b9) | 0;
    let bits = Math.imul(this.#state ^ (this.#state >>> 16), 0x21f0aaad);
    bits = Math.imul(bits ^ (bits >>> 15), 0x735a2d97);
    return ((bits ^ (bits >>> 15)) >>> 0) / 2 ** 32;
  }

  chance = (probability) => this.random() < probability;
  upTo = (most) => Math.floor(this.random() * (most + 1));
  pick = (items) => items[this.upTo(items.length - 1)];
  token = () =>
    [0, 1]
      .map(() =>
        this.upTo(2 ** 32 - 1)
          .toString(16)
          .padStart(8, '0'),
      )
      .join('');
  sleep = (ms) => new Promise((resolve) => this.timer(ms, resolve));

  /** With `first`, it goes before others of the same moment. */
  timer(ms, callback, first = false) {
    const event = { at: this.now + Math.max(0, Math.ceil(ms)), callback };
    this.#events.splice(
      this.#events.findLastIndex(({ at }) => at > event.at || (first && at === event.at)) + 1,
      0,
      event,
    );
    return () => {
      event.callback = undefined;
    };
  }

  /** Runs events in order until `task` settles, letting every ready promise run between them. */
  async run(task, limitMs) {
    const deadline = this.now + limitMs;
    let outcome;
    task.then(
      (value) => {
        outcome = { value };
      },
      (error) => {
        outcome = { error };
      },
    );
    for (;;) {
      // What a promise's callback gives to `nextTick` runs once no promise is ready.
      await new Promise((resolve) => queueMicrotask(() => process.nextTick(resolve)));
      if (outcome) break;
      let event = this.#events.pop();
      while (event && !event.callback) event = this.#events.pop();
      if (!event || event.at > deadline) throw new Error('The simulation did not come to an end.');
      this.now = event.at;
      event.callback();
    }
    if ('error' in outcome) throw outcome.error;
    return outcome.value;
  }
}
