/** The normal distribution at 97.5%. */
export const Z = 1.959964;

/** Wilson's 95% interval of a rate that was seen over `count` trials. */
export function wilson(rate: number, count: number): { low: number; high: number } {
  if (count === 0) return { low: 0, high: 1 };
  const centre = rate + Z ** 2 / (2 * count);
  const spread = Z * Math.sqrt((rate * (1 - rate)) / count + Z ** 2 / (4 * count ** 2));
  const scale = 1 + Z ** 2 / count;
  return { low: rate === 0 ? 0 : (centre - spread) / scale, high: rate === 1 ? 1 : (centre + spread) / scale };
}
