import { REDACTED } from '../kernel/keys.js';
import { SECRET_VARIABLES } from '../model/providers/keys.js';

// A shorter value, such as the key "test", would turn up in honest text.
const SHORTEST_CHARS = 8;
const KEY_VARIABLES = [...SECRET_VARIABLES, 'PERDURE_KEY', 'SLACK_SIGNING_SECRET'];

/** The values that must never be stored or shown. */
export class Secrets {
  /** Longest first, so that a secret which holds another goes whole. `escaped` is how it looks inside JSON text. */
  #known: { value: string; escaped: string }[] = [];

  /** Names from the code, as JSON text. Changing one would lose the agent or the tool that it stands for. */
  readonly #names = new Set<string>();

  constructor(declared: readonly (string | undefined)[] = []) {
    const sealing = process.env.PERDURE_ENCRYPTION_KEY?.split(/\s+/) ?? [];
    for (const value of [...declared, ...sealing, ...KEY_VARIABLES.map((name) => process.env[name]?.trim())])
      this.add(value);
  }

  add(value: string | undefined): void {
    if (!value || value.length < SHORTEST_CHARS || this.#known.some((known) => known.value === value)) return;
    this.#known = [...this.#known, { value, escaped: JSON.stringify(value).slice(1, -1) }].sort(
      (a, b) => b.value.length - a.value.length,
    );
  }

  /** Leaves a string that is just this name as it is, though a secret such as "postgres" is a part of it. */
  spare(name: string): void {
    if (!this.#known.some(({ value }) => value === name)) this.#names.add(JSON.stringify(name));
  }

  scrubText(text: string): string {
    return this.#known.reduce(
      (clean, { value, escaped }) => clean.replaceAll(value, REDACTED).replaceAll(escaped, REDACTED),
      text,
    );
  }

  /** How many characters at the end of `text` could be the start of a secret. */
  unfinished(text: string): number {
    const clean = this.scrubText(text);
    let longest = 0;
    for (const { value } of this.#known) {
      for (let length = value.length - 1; length > longest; length--)
        if (clean.endsWith(value.slice(0, length))) longest = length;
    }
    return longest;
  }

  /** Changes strings only, so the text stays valid JSON of the same shape. */
  scrubJson(json: string): string {
    if (!this.#known.some(({ escaped }) => json.includes(escaped))) return json;
    return json.replace(/"[^"\\]*(?:\\.[^"\\]*)*"/g, (literal) =>
      this.#names.has(literal) ? literal : JSON.stringify(this.scrubText(JSON.parse(literal))),
    );
  }
}
