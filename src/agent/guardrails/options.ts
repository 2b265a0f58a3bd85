import type { ModelChoice } from '../../definition/definition.js';
import type { SensitiveKind } from '../../tool/detectors.js';
import type { Subject, Verdict } from '../../tool/guardrail.js';
import type { Stage } from '../../tool/reach.js';
import type { SchemaLike } from '../../tool/schema.js';

interface Common {
  /** For the log, and for whoever is told of a block. By default its kind, such as `pattern`. */
  name?: string;
  /** Where it applies. It must be given, except for `redact`, which applies everywhere by default. */
  on?: Stage | readonly Stage[];
  /** At the `arguments` and `result` stages, only these tools. `*` stands for any text. */
  tools?: readonly string[];
}

interface Objecting extends Common {
  /** What it does when it objects. Default `block`. */
  action?: 'block' | 'ask';
  /** Replaces its own words. */
  reason?: string;
}

/** Replaces secrets and personal data before they are stored. `true` is every kind but `ip`. */
export interface RedactOptions extends Common {
  redact: true | readonly SensitiveKind[];
  /** Kinds of your own: a regular expression for each name. */
  patterns?: Readonly<Record<string, string>>;
}

/** Objects to text that matches, or with `replace` rewrites it. */
export interface PatternOptions extends Objecting {
  pattern: string | RegExp | readonly (string | RegExp)[];
  ignoreCase?: boolean;
  replace?: string;
}

/** Objects to a value that is longer, as text or as JSON, or cuts it. */
export interface SizeOptions extends Omit<Objecting, 'action'> {
  maxChars: number;
  action?: 'block' | 'ask' | 'cut';
}

/** Objects to a value that does not fit. */
export interface SchemaOptions extends Objecting {
  schema: SchemaLike;
}

/** Asks a model whether the value keeps to a rule, given in words. */
export interface JudgeOptions extends Objecting {
  judge: string;
  /** By default the agent's own. */
  model?: ModelChoice;
}

export interface CheckOptions extends Common {
  // biome-ignore lint/suspicious/noConfusingVoidType: a check that allows returns nothing
  check(subject: Subject): Verdict | void | PromiseLike<Verdict | void>;
}

/** All but `check` can be written as plain data. */
export type GuardrailOptions =
  RedactOptions | PatternOptions | SizeOptions | SchemaOptions | JudgeOptions | CheckOptions;
