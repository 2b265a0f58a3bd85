import type { Position } from '../store/catalog.js';
import { acceptCount, invalid } from './accept.js';
import type { Page, PageOptions } from './sessions/api.js';

/** One page of a listing. `fetch` is asked for one row more than is shown, which tells whether another page follows. */
export async function paged<Row>(
  { limit = 50, cursor }: PageOptions,
  fetch: (limit: number, after: Position | undefined) => Promise<Row[]>,
  positionOf: (row: Row) => Position,
): Promise<Page<Row>> {
  const rows = await fetch(acceptCount('limit', limit, 1, 1000) + 1, cursor === undefined ? undefined : decode(cursor));
  const last = rows.length > limit ? rows[limit - 1] : undefined;
  return {
    items: rows.slice(0, limit),
    next: last === undefined ? null : Buffer.from(positionOf(last).join(' ')).toString('base64url'),
  };
}

/** One page of what `keep` makes of the rows. It passes over those for which that is undefined. */
export async function pagedWhere<Row, Item>(
  options: PageOptions,
  fetch: (limit: number, after: Position | undefined) => Promise<Row[]>,
  positionOf: (row: Row) => Position,
  keep: (row: Row) => Promise<Item | undefined>,
): Promise<Page<Item>> {
  async function fetchKept(limit: number, first: Position | undefined): Promise<{ item: Item; position: Position }[]> {
    const kept: { item: Item; position: Position }[] = [];
    for (let after = first; ; ) {
      const rows = await fetch(limit, after);
      const items = await Promise.all(rows.map(keep));
      for (const [index, row] of rows.entries()) {
        const item = items[index];
        after = positionOf(row);
        if (item !== undefined && kept.push({ item, position: after }) === limit) return kept;
      }
      if (rows.length < limit) return kept;
    }
  }
  const { items, next } = await paged(options, fetchKept, ({ position }) => position);
  return { items: items.map(({ item }) => item), next };
}

function decode(cursor: string): Position {
  const [, time, key] = /^(\d{1,15}) ([\w/-]+)$/.exec(Buffer.from(String(cursor), 'base64url').toString()) ?? [];
  if (key === undefined) throw invalid('The cursor is invalid. Pass the "next" of an earlier page, unchanged.');
  return [Number(time), key];
}
