import { bindGuardrails, compileGuardrails } from '../agent/guardrails/kinds.js';
import type { Services } from '../definition/definition.js';
import { PerdureError } from '../kernel/errors.js';
import type { Answer, Fields, Request } from '../kernel/events.js';
import { canonical, isRecord, toJson } from '../kernel/json.js';
import { misconfigured } from '../kernel/options.js';
import type { NewSession } from '../kernel/store.js';
import { STAGES, type Stage } from '../tool/guardrail.js';
import { checkPolicy } from '../tool/policy.js';
import { type Redaction, redact, redactText, storedRedactions } from '../tool/redact.js';
import type { RuntimeOptions } from './options.js';
import type { Parts } from './parts.js';

const SUBJECT = 'createRuntime';

export function checkGuards({ guardrails, policy = {}, policies = {} }: RuntimeOptions): void {
  compileGuardrails(SUBJECT, guardrails);
  checkPolicy(`${SUBJECT}, in "policy"`, policy);
  if (!isRecord(policies)) throw misconfigured(SUBJECT, '"policies" must give a policy for each role.');
  for (const [name, role] of Object.entries(policies)) checkPolicy(`${SUBJECT}, in the role "${name}"`, role);
}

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
  { registry, redactions }: Pick<Parts, 'registry' | 'redactions'>,
  { harness, settings }: Pick<NewSession, 'harness'> & Partial<NewSession>,
): Redaction[] {
  const rules = [
    ...redactions,
    ...(registry.find(harness)?.redactions ?? []),
    ...storedRedactions(settings?.inherited.redactions),
  ];
  return [...new Map(rules.map((rule) => [canonical(rule), rule])).values()];
}

/** The inherited settings of a new session that its guardrails and policies rest on. */
export function guardSettings(parts: Parts, harness: string, bind: unknown): Fields {
  const redactions = redactionsFor(parts, { harness });
  const bound = toJson(bind);
  if (bound !== undefined && !(isRecord(bound) && Object.values(bound).every((value) => typeof value !== 'object')))
    throw new PerdureError(
      'invalid_input',
      '"bind" must be an object of texts, numbers and booleans, such as { customer: "c-17" }.',
    );
  return { ...(redactions.length > 0 && { redactions }), ...(bound && { bound }) };
}

export function redactAnswer(rules: readonly Redaction[], request: Request, answer: Answer): Answer {
  if (rules.length === 0) return answer;
  const clean = (value: unknown, stage: Stage): unknown =>
    value === undefined ? undefined : redact(rules, toJson(value) ?? null, stage, request.tool ?? undefined);
  // A guardrail's request names its stage, as in `{ output: … }`.
  const [only, ...others] = isRecord(request.args) ? Object.keys(request.args) : [];
  const stage = STAGES.find((each) => each === only && others.length === 0);
  const args = stage ? clean(answer.args, stage) : answer.args;
  return {
    ...answer,
    args: stage && request.tool === null ? args : clean(args, 'arguments'),
    result: clean(answer.result, 'result'),
    value: clean(answer.value, 'result'),
    reason: answer.reason && redactText(rules, answer.reason, 'input'),
  };
}
