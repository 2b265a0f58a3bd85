import { diffArrays } from 'diff';

export interface Pair<Item> {
  left?: Item;
  right?: Item;
  same: boolean;
}

const PATIENCE_MS = 200;

/** Sets two lists side by side, so that items with the same `identity` share a row. */
export function align<Item>(
  left: readonly Item[],
  right: readonly Item[],
  identity: (item: Item) => string,
): Pair<Item>[] {
  const changes = diffArrays(left.map(identity), right.map(identity), { timeout: PATIENCE_MS }) ?? [];
  const [lefts, rights] = [[...left], [...right]];
  const pairs: Pair<Item>[] = [];
  const take = (leftCount: number, rightCount: number, same: boolean): void => {
    const [a, b] = [lefts.splice(0, leftCount), rights.splice(0, rightCount)];
    for (let row = 0; row < Math.max(a.length, b.length); row++) pairs.push({ left: a[row], right: b[row], same });
  };
  let [removedCount, addedCount] = [0, 0];
  for (const { added, removed, count } of changes) {
    if (removed) removedCount += count;
    else if (added) addedCount += count;
    else {
      take(removedCount, addedCount, false);
      take(count, count, true);
      [removedCount, addedCount] = [0, 0];
    }
  }
  take(lefts.length, rights.length, false);
  return pairs;
}
