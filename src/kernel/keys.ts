import type { Environment } from './environment.js';
import { digest } from './ids.js';
import type { Entry } from './journal.js';

export const REDACTED = '[redacted]';
const MARKED = /\[redacted\].*~([\da-f]{6})$/s;

export function scrubText({ scrub }: Pick<Environment, 'scrub'>, text: string): string {
  const json = JSON.stringify(text);
  const clean = scrub?.(json) ?? json;
  return clean === json ? text : JSON.parse(clean);
}

/**
 * Finds keys in a journal from which secrets were removed. A key that holds one is stored without it, and with a short
 * mark of the whole key. The mark tells such keys apart, and finds them after the secret has been changed.
 */
export class StoredKeys {
  readonly #environment: Pick<Environment, 'scrub'>;
  readonly #isRecorded: (key: string) => boolean;
  readonly #byMark = new Map<string, string>();
  readonly #given = new Map<string, string>();

  constructor(
    environment: Pick<Environment, 'scrub'>,
    entries: ReadonlyMap<string, Entry>,
    isRecorded: (key: string) => boolean,
  ) {
    this.#environment = environment;
    this.#isRecorded = isRecorded;
    for (const stored of entries.keys()) {
      const [root = ''] = stored.includes(REDACTED) ? stored.split('#') : [];
      const mark = MARKED.exec(root)?.[1];
      if (mark) this.#byMark.set(mark, root);
    }
  }

  /** The form in which the log has `key`, or will have it. */
  storedAs(key: string): string {
    if (this.#isRecorded(key)) return key;
    const clean = scrubText(this.#environment, key);
    if (clean === key && this.#byMark.size === 0) return key;
    const mark = digest(key).slice(0, 6);
    // Release 0.1.0 stored such a key without a mark.
    const unmarked = clean === key || this.#isRecorded(clean);
    const stored = this.#byMark.get(mark) ?? (unmarked ? clean : `${clean}~${mark}`);
    if (stored !== key && !this.#given.has(stored)) this.#given.set(stored, key);
    return stored;
  }

  /** The key as the code gave it, on which idempotency keys rest. */
  givenAs(stored: string): string {
    return this.#given.get(stored) ?? stored;
  }
}
