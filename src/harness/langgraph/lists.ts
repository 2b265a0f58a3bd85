import { type Cell, isRecord, type Json } from '../adapter.js';

const SHORT = 8;

/**
 * Every checkpoint holds the whole conversation, and so do many writes. Here a list is a chain of cells that lists with
 * the same start share, so each costs only its new items. In a packed value, `[7]` is the list that ends at cell 7.
 */
export class Lists {
  readonly #stored: () => readonly Cell[];
  readonly #positions: Map<string, number>;

  constructor(stored: () => readonly Cell[]) {
    this.#stored = stored;
    this.#positions = new Map(stored().map((cell, position) => [JSON.stringify(cell), position]));
  }

  /** Adds to `fresh` the cells that must be stored, in the same tick, for the result to be unpacked. */
  pack(value: Json, fresh: Cell[]): Json {
    if (!Array.isArray(value)) return mapFields(value, (field) => this.pack(field, fresh));
    const items = value.map((item) => this.pack(item, fresh));
    if (items.length <= SHORT && !isReference(items) && !items.some(isRecord)) return items;
    return [items.reduce<number>((before, item) => this.#positionOf([before, item], fresh), -1)];
  }

  unpack(value: Json): Json {
    if (!Array.isArray(value)) return mapFields(value, (field) => this.unpack(field));
    if (!isReference(value)) return value.map((item) => this.unpack(item));
    const cells = this.#stored();
    const items: Json[] = [];
    for (let cell = cells[value[0]]; cell; cell = cells[cell[0]]) items.push(this.unpack(cell[1]));
    return items.reverse();
  }

  #positionOf(cell: Cell, fresh: Cell[]): number {
    const text = JSON.stringify(cell);
    const position = this.#positions.get(text) ?? this.#stored().length + fresh.push(cell) - 1;
    this.#positions.set(text, position);
    return position;
  }
}

function isReference(list: Json[]): list is [number] {
  return list.length === 1 && typeof list[0] === 'number';
}

function mapFields(value: Exclude<Json, Json[]>, change: (field: Json) => Json): Json {
  if (typeof value !== 'object' || value === null) return value;
  return Object.fromEntries(Object.entries(value).map(([name, field]) => [name, change(field)]));
}
