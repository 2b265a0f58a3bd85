/** Merges sources that are each in order of time. It holds one item of each source that has not run out. */
export class TimeMerge<Item extends { time: number }> {
  /** Latest first. */
  readonly #fronts: { item: Item; source: AsyncIterator<Item> }[] = [];

  async add(source: AsyncIterator<Item>): Promise<void> {
    const { done, value: item } = await source.next();
    if (done) return;
    this.#fronts.splice(this.#fronts.findLastIndex((front) => front.item.time > item.time) + 1, 0, { item, source });
  }

  /** Takes, in order, all that is older than `time`. */
  async *before(time: number): AsyncGenerator<Item> {
    for (let front = this.#fronts.at(-1); front && front.item.time < time; front = this.#fronts.at(-1)) {
      this.#fronts.pop();
      yield front.item;
      await this.add(front.source);
    }
  }
}
