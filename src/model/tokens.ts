/** English runs to about four bytes a token, and code, JSON and most other scripts to about three. */
export const BYTES_PER_TOKEN = 3;

/** An estimate of a value's tokens that leans high. No tokenizer is at hand, since each model has its own. */
export function tokensOf(value: string | object): number {
  return Math.ceil(Buffer.byteLength(JSON.stringify(value)) / BYTES_PER_TOKEN);
}
