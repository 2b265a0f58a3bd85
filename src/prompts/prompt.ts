import { readFileSync } from 'node:fs';
import { messageOf } from '../kernel/errors.js';
import { isRecord } from '../kernel/json.js';
import { checkKeys, checkName, misconfigured } from '../kernel/options.js';
import type { ServedIfKnown } from '../kernel/served.js';
import { decodeText } from '../net/charset.js';
import { fileTemplate } from './template.js';

type Variables = Record<string, unknown>;

export interface PromptContext extends ServedIfKnown {
  sessionId: string;
  tenant: string;
}

export interface PromptOptions {
  /** Default `latest`. It is looked up each time a turn starts or resumes. */
  label?: string;
  /** This version, whatever the labels say. */
  version?: number;
  /** A file whose text is saved as a version, and is the one used unless there is a `label` or `version`. */
  file?: string | URL;
  variables?: Variables | ((context: PromptContext) => Variables | PromiseLike<Variables>);
}

/** Instructions that are a versioned template. */
export interface Prompt extends Omit<PromptOptions, 'file'> {
  readonly kind: 'prompt';
  readonly name: string;
  /** The file's text. */
  readonly template?: string;
}

/** Names a prompt, for an agent's `instructions`. */
export function prompt(name: string, options: PromptOptions = {}): Prompt {
  const subject = `Prompt "${name}"`;
  checkName('prompt', name);
  checkKeys(subject, options, ['label', 'version', 'file', 'variables']);
  const { label, version, file, variables = {} } = options;
  if (label !== undefined) checkName('label', label);
  if (version !== undefined && !(Number.isInteger(version) && version > 0))
    throw misconfigured(subject, '"version" must be a whole number, 1 or more.');
  if (label !== undefined && version !== undefined)
    throw misconfigured(subject, 'give "label" or "version", not both.');
  if (typeof variables !== 'function' && !isRecord(variables))
    throw misconfigured(subject, '"variables" must be an object, or a function that returns one.');
  return {
    kind: 'prompt',
    name,
    label,
    version,
    variables,
    template: file === undefined ? undefined : read(subject, file),
  };
}

export function isPrompt(value: unknown): value is Prompt {
  return isRecord(value) && value.kind === 'prompt';
}

function read(subject: string, file: string | URL): string {
  try {
    return fileTemplate(decodeText(readFileSync(file)));
  } catch (error) {
    throw misconfigured(subject, `its file cannot be read: ${messageOf(error)}`);
  }
}
