// A sketch stands for a block of vectors in about a seventh of their bytes, well enough to pick those worth comparing.
// It holds their centre, and for each the signs of its offset from that centre. Some models put all texts in one
// corner of their space, where the vectors' own signs would be alike.

/** Before its signs, an entry has its place in the block, its offset's squared length, and the weight of a sign. */
const HEAD_BYTES = 10;
const FLOAT_BYTES = 4;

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
  const entry = Buffer.alloc(HEAD_BYTES + Math.ceil(unit.length / 8));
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
  const offset = query.map((value, index) => value - view.getFloat32(index * FLOAT_BYTES));
  const squares = offset.reduce((sum, value) => sum + value * value, 0);
  const products = productsOf(offset);
  const signBytes = Math.ceil(query.length / 8);
  for (let at = query.length * FLOAT_BYTES; at < sketch.length; at += HEAD_BYTES + signBytes) {
    let product = 0;
    for (let byte = 0; byte < signBytes; byte++)
      product += products[(byte << 8) | view.getUint8(at + HEAD_BYTES + byte)] ?? 0;
    visit(view.getUint16(at), squares + view.getFloat32(at + 2) - 2 * view.getFloat32(at + 6) * product);
  }
}

/** For each eight dimensions, their product with each of the 256 patterns of signs. */
function productsOf(vector: Float32Array): Float32Array {
  const products = new Float32Array(Math.ceil(vector.length / 8) << 8);
  for (let first = 0; first < vector.length; first += 8) {
    const table = first << 5;
    for (let bit = 0; bit < 8; bit++) products[table] = (products[table] ?? 0) - (vector[first + bit] ?? 0);
    for (let bit = 0; bit < 8; bit++) {
      const flipped = 2 * (vector[first + bit] ?? 0);
      for (let lower = 0; lower < 1 << bit; lower++)
        products[table + (1 << bit) + lower] = (products[table + lower] ?? 0) + flipped;
    }
  }
  return products;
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
