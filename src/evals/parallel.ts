/** Does `work` on each item, a few at once. After a failure no more start, and it is thrown once the rest have ended. */
export async function inParallel<Item>(
  items: readonly Item[],
  concurrency: number,
  work: (item: Item, index: number) => Promise<void>,
): Promise<void> {
  const queue = items.entries();
  const failures: unknown[] = [];
  async function drain(): Promise<void> {
    for (const [index, item] of queue) {
      if (failures.length > 0) return;
      await work(item, index).catch((error) => failures.push(error));
    }
  }
  await Promise.all(Array.from({ length: concurrency }, drain));
  if (failures.length > 0) throw failures[0];
}
