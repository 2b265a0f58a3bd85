import { bindGuardrails, compileGuardrails } from '../agent/guardrails/kinds.js';
import type { Services } from '../definition/definition.js';
import { canonical } from '../kernel/json.js';
import type { NewSession } from '../kernel/store.js';
import { type Redaction, storedRedactions } from '../tool/redact.js';
import type { RuntimeOptions } from './options.js';
import type { Parts } from './parts.js';

const SUBJECT = 'createRuntime';

/** What binds every session of a runtime. Judges call `services`, of which this is a part. */
export function runtimeGuards(
  { guardrails, policy, policies = {} }: RuntimeOptions,
  services: () => Services,
): Services['guards'] {
  return {
    guardrails: bindGuardrails(compileGuardrails(SUBJECT, guardrails), services),
    policies: policy ? [[policy]] : [],
    roles: policies,
  };
}

/** What to redact for a session: by this process's own options, and by those of the process that started it. */
export function redactionsFor(
  { roster, redactions }: Pick<Parts, 'roster' | 'redactions'>,
  { harness, settings }: Pick<NewSession, 'harness'> & Partial<NewSession>,
): Redaction[] {
  const rules = [
    ...redactions,
    ...(roster.find(harness)?.redactions ?? []),
    ...storedRedactions(settings?.inherited.redactions),
  ];
  return [...new Map(rules.map((rule) => [canonical(rule), rule])).values()];
}
