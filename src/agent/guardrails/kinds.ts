import type { ModelChoice, Services } from '../../definition/definition.js';
import { messageOf } from '../../kernel/errors.js';
import { asText, isRecord } from '../../kernel/json.js';
import { checkChoice, checkKeys, checkName, misconfigured } from '../../kernel/options.js';
import { didYouMean } from '../../kernel/suggest.js';
import type { Turn } from '../../kernel/turn.js';
import { checkSpec } from '../../model/spec.js';
import { DETECTORS } from '../../tool/detectors.js';
import type { Guardrail, Subject, Verdict } from '../../tool/guardrail.js';
import { checkNames } from '../../tool/policy.js';
import { type Reach, STAGES } from '../../tool/reach.js';
import { mapText, PLACEHOLDER } from '../../tool/redact.js';
import { compileSchema } from '../../tool/schema.js';
import { wellFormed } from '../results.js';
import { askJudge } from './judge.js';
import type { GuardrailOptions, PatternOptions, RedactOptions, SizeOptions } from './options.js';

/** A guardrail that has yet to be given a runtime's services. */
export interface CompiledGuardrail extends Omit<Guardrail, 'check'> {
  check(subject: Subject, turn: Turn, key: string, services: Services): Verdict | PromiseLike<Verdict>;
}

type Behaviour = Pick<CompiledGuardrail, 'check' | 'quotes' | 'redaction'>;

/** Each kind is named by its main option. These are its others. */
const KINDS = {
  redact: ['patterns'],
  pattern: ['action', 'reason', 'ignoreCase', 'replace'],
  maxChars: ['action', 'reason'],
  schema: ['action', 'reason'],
  judge: ['action', 'reason', 'model'],
  check: [],
};

/** Checks a `guardrails` option. `model` is the judges' default. */
export function compileGuardrails(
  owner: string,
  list: readonly GuardrailOptions[] = [],
  model?: ModelChoice,
): CompiledGuardrail[] {
  if (!Array.isArray(list)) throw misconfigured(owner, '"guardrails" must be a list.');
  return list.map((options, index) => compile(`${owner}, in guardrail ${index + 1}`, options, model));
}

export function bindGuardrails(guardrails: readonly CompiledGuardrail[], services: () => Services): Guardrail[] {
  return guardrails.map((each) => ({
    ...each,
    check: (subject, turn, key) => each.check(subject, turn, key, services()),
  }));
}

function compile(subject: string, options: GuardrailOptions, model: ModelChoice | undefined): CompiledGuardrail {
  const given = isRecord(options) ? Object.keys(options) : [];
  const [kind, others] = Object.entries(KINDS).find(([main]) => given.includes(main)) ?? [];
  if (!kind || !others) {
    const hint = given.map((option) => didYouMean(option, Object.keys(KINDS))).find(Boolean) ?? '';
    throw misconfigured(subject, `it needs one of ${Object.keys(KINDS).join(', ')}.${hint}`);
  }
  checkKeys(subject, options, [kind, 'name', 'on', 'tools', ...others]);
  const { name = kind, tools } = options;
  checkName('guardrail', name);
  checkNames(subject, 'tools', tools);
  const on = [options.on ?? (kind === 'redact' ? STAGES : [])].flat();
  if (on.length === 0) throw misconfigured(subject, `it needs "on": one or more of ${STAGES.join(', ')}.`);
  for (const stage of on) checkChoice(subject, 'on', stage, STAGES);
  if ('action' in options)
    checkChoice(subject, 'action', options.action, ['block', 'ask', ...(kind === 'maxChars' ? ['cut'] : [])]);
  return { name, on, tools, ...behaviour(subject, options, { on, tools }, model) };
}

function behaviour(subject: string, options: GuardrailOptions, reach: Reach, agentModel?: ModelChoice): Behaviour {
  if ('redact' in options) return redactor(subject, options, reach);
  if ('pattern' in options) return matcher(subject, options);
  if ('maxChars' in options) return sizer(subject, options);
  if ('schema' in options) {
    const schema = compileSchema(subject, options.schema);
    return {
      async check({ value, failed }, turn) {
        const checked = failed ? undefined : await turn.work(() => schema.check(value));
        return checked && 'problem' in checked ? object(options, checked.problem) : undefined;
      },
    };
  }
  if ('judge' in options) {
    const { judge: rule, model = agentModel } = options;
    if (typeof rule !== 'string' || rule.trim() === '')
      throw misconfigured(subject, '"judge" must be a rule, in words.');
    if (!model) throw misconfigured(subject, 'a judge needs a "model".');
    if (typeof model !== 'object' || !('role' in model)) checkSpec(model);
    return {
      quotes: options.reason === undefined,
      async check(checked, turn, key, services) {
        const objection = await askJudge(turn, services, { key, model, rule, subject: checked });
        return objection === undefined ? undefined : object(options, objection);
      },
    };
  }
  if (typeof options.check !== 'function') throw misconfigured(subject, '"check" must be a function.');
  return { check: async (checked, turn) => (await turn.work(() => options.check(checked))) ?? undefined };
}

function object({ action, reason }: { action?: string; reason?: string }, found: string): Verdict {
  return action === 'ask' ? { ask: reason ?? found } : { block: reason ?? found };
}

function redactor(subject: string, { redact, patterns }: RedactOptions, reach: Reach): Behaviour {
  const known = Object.keys(DETECTORS);
  const kinds = redact === true ? known.filter((kind) => kind !== 'ip') : redact;
  if (!Array.isArray(kinds)) throw misconfigured(subject, `"redact" must be true, or a list of ${known.join(', ')}.`);
  for (const kind of kinds) checkChoice(subject, 'redact', kind, known);
  if (!isRecord(patterns ?? {}))
    throw misconfigured(subject, '"patterns" must give a regular expression for each name.');
  for (const [name, source] of Object.entries(patterns ?? {})) {
    checkName('pattern', name);
    if (typeof source !== 'string') throw misconfigured(subject, `the pattern "${name}" must be given as text.`);
    compilePattern(subject, source, '');
  }
  const own = [...kinds, ...Object.keys(patterns ?? {})];
  return {
    redaction: { ...reach, kinds, patterns },
    // The value was redacted on its way here, so all that is left is to say so.
    check({ value }) {
      const found = new Set(Array.from(asText(value).matchAll(PLACEHOLDER), ([, kind]) => kind));
      const listed = own.filter((kind) => found.has(kind));
      return listed.length > 0 ? { rewrite: value, reason: `Redacted: ${listed.join(', ')}.` } : undefined;
    },
  };
}

function matcher(subject: string, options: PatternOptions): Behaviour {
  const { replace, ignoreCase } = options;
  const patterns = [options.pattern].flat().map((pattern) => compilePattern(subject, pattern, ignoreCase ? 'i' : ''));
  if (replace !== undefined && (typeof replace !== 'string' || options.action))
    throw misconfigured(subject, '"replace" must be text, and goes without "action".');
  return {
    check({ value, stage }) {
      let matched = false;
      const rewrite = mapText(value, stage, (text) => {
        matched ||= patterns.some((pattern) => text.search(pattern) >= 0);
        return replace === undefined ? text : patterns.reduce((last, pattern) => last.replace(pattern, replace), text);
      });
      if (!matched) return undefined;
      return replace === undefined ? object(options, 'It matches a pattern.') : { rewrite, reason: options.reason };
    },
  };
}

function compilePattern(subject: string, pattern: unknown, extraFlags: string): RegExp {
  if (!(pattern instanceof RegExp) && (typeof pattern !== 'string' || pattern === ''))
    throw misconfigured(subject, 'a pattern must be a regular expression.');
  const flags = new Set(`g${extraFlags}${pattern instanceof RegExp ? pattern.flags.replace('y', '') : 'u'}`);
  try {
    return new RegExp(pattern, [...flags].join(''));
  } catch (error) {
    throw misconfigured(subject, `${messageOf(error)}.`);
  }
}

function sizer(subject: string, options: SizeOptions): Behaviour {
  const { maxChars } = options;
  if (!Number.isInteger(maxChars) || maxChars < 1)
    throw misconfigured(subject, '"maxChars" must be a whole number above 0.');
  return {
    check({ value }) {
      const text = asText(value);
      if (text.length <= maxChars) return undefined;
      const found = `It has ${text.length} characters, over the limit of ${maxChars}.`;
      if (options.action !== 'cut') return object(options, found);
      return { rewrite: wellFormed(`${text.slice(0, maxChars - 1)}…`), reason: options.reason ?? found };
    },
  };
}
