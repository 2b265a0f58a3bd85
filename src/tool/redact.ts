import type { Fields } from '../kernel/events.js';
import { isRecord, type Json } from '../kernel/json.js';
import type { NewSession } from '../kernel/store.js';
import { inlineText, textAsData } from '../net/inline-text.js';
import { DETECTORS, type Detector, narrowed, SECRET_FIELD } from './detectors.js';
import { type Reach, reaching, type Stage } from './reach.js';

/** Plain data, so that a session's settings can tell it to a process that lacks the agent. */
export type Redaction = Reach & { kinds: readonly string[]; patterns?: Readonly<Record<string, string>> };

type Finder = Detector & { kind: string; own?: boolean };

export const PLACEHOLDER = /\[redacted:([\w-]+)\]/g;
const LONGEST_PLACEHOLDER_CHARS = 80;

/** Replaces what the rules for this stage and tool find with placeholders, such as `[redacted:email]`. */
export function redact(rules: readonly Redaction[], value: Json, stage: Stage, tool?: string): Json {
  return reaching(rules, stage, tool).reduce((clean, rule) => {
    const detectors = detectorsOf(rule);
    const secrets = rule.kinds.includes('secret');
    return mapText(clean, stage, (text, field) =>
      secrets && text !== '' && field !== undefined && SECRET_FIELD.test(field)
        ? '[redacted:secret]'
        : replaceAll(text, detectors),
    );
  }, value);
}

export function redactText(rules: readonly Redaction[], text: string, stage: Stage, tool?: string): string {
  return String(redact(rules, text, stage, tool));
}

/** Changes every string, number and field name in `value`, and the text of an input's text files, but not the bytes of other files. */
export function mapText(value: Json, stage: Stage, change: (text: string, field?: string) => string): Json {
  const walk = (item: Json, field?: string): Json => {
    if (typeof item === 'string') return change(item, field);
    if (typeof item === 'number') {
      const changed = change(String(item), field);
      return changed === String(item) ? item : changed;
    }
    if (Array.isArray(item)) return item.map((element) => walk(element, field));
    if (item === null || typeof item === 'boolean') return item;
    const isFile = stage === 'input' && (item.type === 'file' || item.type === 'image');
    const fields = new Map<string, Json>();
    for (const [name, inner] of Object.entries(item)) {
      const changed = change(name);
      // Two addresses used as names become the same placeholder, and neither's value may be lost.
      const unique = fields.has(changed) ? `${changed} ${fields.size + 1}` : changed;
      fields.set(
        unique,
        isFile && ['data', 'image', 'url'].includes(name) ? mapFile(inner, item.mediaType, change) : walk(inner, name),
      );
    }
    return Object.fromEntries(fields);
  };
  return walk(value);
}

function mapFile(data: Json, mediaType: Json | undefined, change: (text: string) => string): Json {
  const file = typeof data === 'string' ? inlineText(data, mediaType) : undefined;
  if (!file || !('text' in file)) return data;
  const changed = change(file.text);
  return changed === file.text ? data : textAsData(changed);
}

/** The rules that a session's settings hold. An imported session's may be anything. */
export function storedRedactions(stored: unknown): Redaction[] {
  const isRule = (rule: unknown): rule is Redaction =>
    isRecord(rule) && Array.isArray(rule.on) && Array.isArray(rule.kinds);
  return Array.isArray(stored) ? stored.filter(isRule) : [];
}

/** A child's input, and the setting that has mail to the child redacted by its own rules too, from any process. */
export function redactedForChild(
  { settings }: NewSession,
  own: readonly Redaction[] = [],
  given: Json,
): { input: Json; inherited: Fields } {
  const redactions = [...storedRedactions(settings.inherited.redactions), ...own];
  return { input: redact(redactions, given, 'input'), inherited: own.length > 0 ? { redactions } : {} };
}

function detectorsOf({ kinds, patterns = {} }: Redaction): Finder[] {
  const own = Object.entries(patterns).map(([kind, source]) => ({
    kind,
    own: true,
    pattern: new RegExp(source, 'gu'),
  }));
  const builtIn = Object.entries<Detector[]>(DETECTORS).flatMap(([kind, detectors]) =>
    kinds.includes(kind) ? detectors.map((detector) => ({ kind, ...detector })) : [],
  );
  return [...builtIn, ...own];
}

/** The narrow form comes second, since a letter that is made narrow may hide a number that touches it. */
function replaceAll(text: string, finders: readonly Finder[]): string {
  const clean = finders.reduce((each, finder) => replaceFinds(each, finder, each), text);
  if (narrowed(clean) === clean) return clean;
  const builtIn = finders.filter(({ own }) => !own);
  return builtIn.reduce((each, finder) => replaceFinds(each, finder, narrowed(each)), clean);
}

/** The pattern is looked for in `plain`, a form of the text that has its length. */
function replaceFinds(text: string, { kind, pattern, length }: Finder, plain: string): string {
  let clean = '';
  let kept = 0;
  pattern.lastIndex = 0;
  for (let match = pattern.exec(plain); match; match = pattern.exec(plain)) {
    const { index } = match;
    const chars = length?.(match[0], plain.charAt(index - 1)) ?? match[0].length;
    // A find that fails its checksum may overlap one that passes.
    pattern.lastIndex = index + (chars || String.fromCodePoint(text.codePointAt(index) ?? 0).length);
    if (chars === 0 || inPlaceholder(text, index)) continue;
    clean += `${text.slice(kept, index)}[redacted:${kind}]`;
    kept = index + chars;
  }
  return clean + text.slice(kept);
}

/** Text is redacted at each way into the store, so a placeholder must come through unchanged. */
function inPlaceholder(text: string, index: number): boolean {
  const start = Math.max(0, index - LONGEST_PLACEHOLDER_CHARS);
  return [...text.slice(start, index + LONGEST_PLACEHOLDER_CHARS).matchAll(PLACEHOLDER)].some(
    (found) => start + found.index <= index && index < start + found.index + found[0].length,
  );
}
