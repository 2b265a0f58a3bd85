import { messageOf, type StoredError } from '../kernel/errors.js';
import type { Fields } from '../kernel/events.js';
import { asText, toJson } from '../kernel/json.js';
import { type Redaction, redact, redactText } from './redact.js';
import { TAINT } from './taint.js';
import type { Tool } from './tool.js';

/** What one attempt gave, on its way to the log. */
export class ToolAttempt {
  readonly ending: { result: unknown } | { error: StoredError };
  readonly memo: Fields | undefined;
  /** Set if a hook has turned a failure into a result, or a result into a failure. */
  readonly tookEffect: boolean | undefined;

  /** `own` is the ending before any hook. */
  constructor(ending: ToolAttempt['ending'], memo?: Fields, own: ToolAttempt['ending'] = ending) {
    this.ending = ending;
    this.memo = memo;
    this.tookEffect = 'error' in own === 'error' in ending ? undefined : 'result' in own;
  }
}

export interface Storing {
  name: string;
  tool: Tool | undefined;
  maxBytes: number;
  /** A workflow needs its step's result whole. */
  whole: boolean;
  redactions: readonly Redaction[];
}

/** Normalises a result, once. It is never refused, since its effect has happened: past the limit it is stored cut. */
export function storedOutcome(value: unknown, { name, tool, maxBytes, whole, redactions }: Storing): Fields {
  const { ending, memo: changes = {} } = value instanceof ToolAttempt ? value : new ToolAttempt({ result: value });
  const clean = (item: unknown): unknown => {
    const json = toJson(item);
    return json === undefined || redactions.length === 0 ? json : redact(redactions, json, 'result', name);
  };
  const memo = tool?.untrusted ? { ...changes, ...TAINT } : changes;
  // A lane's memo is a workspace's hash, which a pattern could take for a key or a card number.
  const rest = Object.keys(memo).length > 0 ? { memo: tool?.lane === undefined ? clean(memo) : memo } : {};
  // Redacted before it is cut, since half a secret would not be recognised.
  if ('error' in ending) {
    const message = cut(redactText(redactions, ending.error.message, 'result', name), maxBytes);
    return { error: { ...ending.error, message }, ...rest };
  }
  try {
    const result = clean(ending.result);
    const direct = tool?.returnDirect || undefined;
    const quoted = (typeof result === 'string' && typeof ending.result !== 'string') || undefined;
    const text = whole ? '' : asText(result);
    const kept = cut(text, maxBytes);
    return kept === text
      ? { result, quoted, direct, ...rest }
      : { result: kept, cutFromBytes: Buffer.byteLength(text), direct, ...rest };
  } catch (error) {
    const message = `The call ran, but its result cannot be stored. ${messageOf(error)}`;
    return { error: { code: 'not_serializable', message: redactText(redactions, message, 'result', name) }, ...rest };
  }
}

function cut(text: string, maxBytes: number): string {
  if (text.length * 3 <= maxBytes || Buffer.byteLength(text) <= maxBytes) return text;
  return text.slice(0, new TextEncoder().encodeInto(text, new Uint8Array(maxBytes)).read);
}
