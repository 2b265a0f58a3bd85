import { isRecord } from '../kernel/json.js';
import { REDACTED } from '../kernel/keys.js';

/** As in the log: a shorter value would turn up in honest text. */
const SHORTEST_CHARS = 8;
// A chain of causes can be a cycle.
const MOST_CAUSES = 8;

export function redacted(text: string, secrets: readonly string[]): string {
  // Longest first, so that a secret which holds another goes whole.
  const known = secrets.filter(({ length }) => length >= SHORTEST_CHARS).sort((a, b) => b.length - a.length);
  return known.reduce((clean, secret) => clean.replaceAll(secret, REDACTED), text);
}

/** The forms in which a server may echo a secret. */
export function spellingsOf(secret: string): string[] {
  const inJson = JSON.stringify(secret).slice(1, -1);
  return [secret, encodeURIComponent(secret), inJson, inJson.replaceAll('/', '\\/')];
}

/** A copy of plain data, without the secrets in its strings and in the names of its fields. */
export function redactedData<Value>(value: Value, secrets: readonly string[]): Value {
  if (secrets.length === 0) return value;
  const walk = (item: unknown): unknown => {
    if (typeof item === 'string') return redacted(item, secrets);
    if (Array.isArray(item)) return item.map(walk);
    if (!isRecord(item)) return item;
    return Object.fromEntries(Object.entries(item).map(([name, each]) => [redacted(name, secrets), walk(each)]));
  };
  return walk(value) as Value;
}

/**
 * Keeps one user's secrets out of what `work` gives or throws. The runtime's own list of secrets would grow with every
 * user, and every event is searched for all of it. `secrets` is read when the work ends, so the work may add to it.
 */
export async function keepingOut<Value>(secrets: readonly string[], work: () => Promise<Value>): Promise<Value> {
  try {
    return redactedData(await work(), secrets);
  } catch (error) {
    throw redactedError(error, secrets);
  }
}

/** Changes the error itself, whose class and marks decide what follows. */
export function redactedError(error: unknown, secrets: readonly string[]): unknown {
  for (let each = error, depth = 0; each instanceof Error && depth < MOST_CAUSES; each = each.cause, depth++) {
    const value = withoutCutSecret(redacted(each.message, secrets), secrets);
    if (value !== each.message) Object.defineProperty(each, 'message', { value, writable: true, configurable: true });
  }
  return error;
}

/** An error quotes only the start of a server's reply, which may end in the middle of a long token. */
function withoutCutSecret(text: string, secrets: readonly string[]): string {
  for (const secret of secrets) {
    for (let length = Math.min(secret.length, text.length); length >= SHORTEST_CHARS; length--)
      if (text.endsWith(secret.slice(0, length))) return text.slice(0, -length) + REDACTED;
  }
  return text;
}
