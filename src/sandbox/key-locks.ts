/** One holder at a time for each key, in order of arrival. */
export class KeyLocks {
  readonly #queues = new Map<string, Set<() => void>>();

  /** Gives the function that unlocks, which can be called twice. */
  lock(key: string, signal?: AbortSignal): Promise<() => void> {
    return new Promise((resolve, reject) => {
      signal?.throwIfAborted();
      const queue = this.#queues.get(key) ?? new Set();
      const leave = (): void => {
        queue.delete(enter);
        reject(signal?.reason);
      };
      const unlock = (): void => {
        if (!queue.delete(enter)) return;
        const [next] = queue;
        if (next) next();
        else this.#queues.delete(key);
      };
      const enter = (): void => {
        signal?.removeEventListener('abort', leave);
        resolve(unlock);
      };
      this.#queues.set(key, queue.add(enter));
      if (queue.size === 1) enter();
      else signal?.addEventListener('abort', leave, { once: true });
    });
  }
}
