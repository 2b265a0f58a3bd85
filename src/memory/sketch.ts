// A sketch stands for a block of vectors in about a seventh of their bytes, well enough to pick those worth comparing.
// It holds their centre, and for each the signs of its offset from that centre. Some models put all texts in one
// corner of their space, where the vectors' own signs would be alike.

/** Before its signs, an entry has its place in the block, its offset's squared length, and the weight of a sign. */
const HEAD_BYTES = 10;
const FLOAT_BYTES = 4;
/** Eight of these add up within 16 bits. */
const MOST_STEPS = 4000;

export interface Placed {
  place: number;
  embedding: Uint8Array;
}

/** The vectors are all of one length, and there is at least one. */
export function sketchOf(vectors: readonly Placed[]): Uint8Array {
  const units = vectors.map(({ place, embedding }) => ({ place, unit: unitOf(embedding) }));
  const centre = new Float32Array(units[0]?.unit.length ?? 0);
  for (const { unit } of units)
    for (let index = 0; index < centre.length; index++)
      centre[index] = (centre[index] ?? 0) + (unit[index] ?? 0) / units.length;
  const head = Buffer.alloc(centre.length * FLOAT_BYTES);
  for (const [index, value] of centre.entries()) head.writeFloatBE(value, index * FLOAT_BYTES);
  return Buffer.concat([head, ...units.map(({ place, unit }) => entryOf(place, unit, centre))]);
}

function entryOf(place: number, unit: Float32Array, centre: Float32Array): Buffer {
  const entry = Buffer.alloc(HEAD_BYTES + signBytes(unit.length));
  let squares = 0;
  let sizes = 0;
  for (let index = 0; index < unit.length; index++) {
    const offset = (unit[index] ?? 0) - (centre[index] ?? 0);
    const at = HEAD_BYTES + (index >> 3);
    entry[at] = (entry[at] ?? 0) | (Number(offset > 0) << (index & 7));
    squares += offset * offset;
    sizes += Math.abs(offset);
  }
  entry.writeUInt16BE(place);
  // A vector of zeros is near to nothing.
  entry.writeFloatBE(unit.some(Boolean) ? squares : Number.POSITIVE_INFINITY, 2);
  // With this weight the estimate is exact for a query that equals the vector.
  entry.writeFloatBE(sizes && squares / sizes, 6);
  return entry;
}

/** Estimates the squared distance from `query`, which has length 1, to each vector of a sketch. */
export function eachEstimate(
  sketch: Uint8Array,
  query: Float32Array,
  visit: (place: number, distance: number) => void,
): void {
  const view = new DataView(sketch.buffer, sketch.byteOffset, sketch.length);
  const offset = new Float32Array(query.length);
  let squares = 0;
  let largest = 0;
  for (let index = 0; index < query.length; index++) {
    const value = (query[index] ?? 0) - view.getFloat32(index * FLOAT_BYTES);
    offset[index] = value;
    squares += value * value;
    largest = Math.max(largest, Math.abs(value));
  }
  const step = (largest || 1) / MOST_STEPS;
  const products = productsOf(offset, step);
  const entryBytes = HEAD_BYTES + signBytes(query.length);
  for (let at = query.length * FLOAT_BYTES; at < sketch.length; at += entryBytes) {
    const product = step * sumOf(products, view, at + HEAD_BYTES);
    visit(view.getUint16(at), squares + view.getFloat32(at + 2) - 2 * view.getFloat32(at + 6) * product);
  }
}

/** Nearly all of a search is spent here, so it takes 32 signs at a time. */
function sumOf(products: Int16Array, view: DataView, start: number): number {
  let sum = 0;
  for (let table = 0, at = start; table < products.length; table += 1024, at += 4) {
    const signs = view.getInt32(at, true);
    sum +=
      (products[table | (signs & 255)] ?? 0) +
      (products[table | 256 | ((signs >> 8) & 255)] ?? 0) +
      (products[table | 512 | ((signs >> 16) & 255)] ?? 0) +
      (products[table | 768 | (signs >>> 24)] ?? 0);
  }
  return sum;
}

/** For each eight dimensions, their product with each of the 256 patterns of signs, in whole steps. */
function productsOf(vector: Float32Array, step: number): Int16Array {
  const products = new Int16Array(signBytes(vector.length) << 8);
  for (let index = 0; index < products.length >> 5; index++) {
    const table = (index >> 3) << 8;
    const known = 1 << (index & 7);
    const steps = Math.round((vector[index] ?? 0) / step) | 0;
    for (let at = table; at < table + known; at++) {
      const product = products[at] ?? 0;
      products[at] = product - steps;
      products[at + known] = product + steps;
    }
  }
  return products;
}

function signBytes(dimensions: number): number {
  return 4 * Math.ceil(dimensions / 32);
}

/** An embedding's signed bytes, scaled to length 1. */
export function unitOf(bytes: Uint8Array): Float32Array {
  const unit = new Float32Array(new Int8Array(bytes.buffer, bytes.byteOffset, bytes.length));
  let squares = 0;
  for (let index = 0; index < unit.length; index++) squares += (unit[index] ?? 0) ** 2;
  const length = Math.sqrt(squares) || 1;
  for (let index = 0; index < unit.length; index++) unit[index] = (unit[index] ?? 0) / length;
  return unit;
}
