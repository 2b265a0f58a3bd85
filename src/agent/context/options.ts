import type { ModelChoice } from '../../definition/definition.js';
import { checkChoice, checkKeys, checkPositive, misconfigured } from '../../kernel/options.js';

export interface ContextOptions {
  /** The most that one call may be sent. By default the model's window, if it is known, less room for a reply. */
  tokens?: number;
  /** What becomes of the oldest messages. Default `summarize`. */
  strategy?: 'summarize' | 'trim';
  /** Writes the summaries. By default the `bulk` role's, if it is set, or else the agent's own. */
  model?: ModelChoice;
}

export interface MemoryOptions {
  /** One scope for all of the agent's sessions in a tenant. By default `user:NAME`, from the session's `user`. */
  scope?: string;
  /** How much is recalled by itself at the start of each turn. Default 1,000; 0 leaves recall to the tool. */
  tokens?: number;
  /** Leaves out the `remember` and `forget` tools. */
  readOnly?: boolean;
}

export const LEAST_TOKENS = 1000;

export function checkContextOptions(subject: string, context: ContextOptions): void {
  checkKeys(`${subject}, in "context"`, context, ['tokens', 'strategy', 'model']);
  checkPositive(subject, { 'context.tokens': context.tokens });
  checkChoice(subject, 'context.strategy', context.strategy, ['summarize', 'trim']);
  if ((context.tokens ?? LEAST_TOKENS) < LEAST_TOKENS)
    throw misconfigured(subject, `"context.tokens" must be at least ${LEAST_TOKENS}.`);
}

export function checkMemoryOptions(subject: string, memory: MemoryOptions): void {
  checkKeys(`${subject}, in "memory"`, memory, ['scope', 'tokens', 'readOnly']);
  const { scope = 'user', tokens = 0, readOnly = false } = memory;
  if (typeof scope !== 'string' || scope.trim() === '') throw misconfigured(subject, '"memory.scope" must be a name.');
  if (!Number.isSafeInteger(tokens) || tokens < 0)
    throw misconfigured(subject, '"memory.tokens" must be a whole number, 0 or more.');
  if (typeof readOnly !== 'boolean') throw misconfigured(subject, '"memory.readOnly" must be true or false.');
}
