import { messageOf } from '../kernel/errors.js';
import type { Event } from '../kernel/events.js';
import { digest } from '../kernel/ids.js';
import { SUBKEY } from '../kernel/journal.js';
import { canonical, isRecord, type Json, toJson } from '../kernel/json.js';
import { servedBy } from '../kernel/served.js';
import type { Turn } from '../kernel/turn.js';
import { GuardrailCompleted, type Ruling } from './events.js';
import { type Guardrail, redactionsOf, type Subject } from './guardrail.js';
import { redact, redactText } from './redact.js';

/** Something to check. `key` names the step that it belongs to, and `guardrails` are those that reach it. */
export interface Screening extends Pick<Subject, 'stage' | 'value' | 'tool' | 'failed'> {
  key: string;
  guardrails: readonly Guardrail[];
  /** A person supplied this value in place of the first. */
  edited?: boolean;
}

/** `ask` and `blocked` are sentences that name the guardrail. */
export type Screened = { value: Json; ask?: string } | { blocked: string };

/** Runs the guardrails in order, each on what the last left. A verdict in the log stands, and a block ends the chain. */
export async function screen(turn: Turn, screening: Screening): Promise<Screened> {
  const { guardrails, stage, tool, edited } = screening;
  let value = redact(redactionsOf(guardrails), screening.value, stage, tool);
  const asks: string[] = [];
  for (const [index, guardrail] of guardrails.entries()) {
    // The digest binds the verdict to this value, should a hook give another after a resume.
    const place = `${edited ? 'edited-' : ''}${stage}.${index}.${digest(guardrail.name, canonical(value)).slice(0, 12)}`;
    const key = `${screening.key}${SUBKEY}${place}`;
    const ruling = rulingOf(await (turn.parts.take(key) ?? rule(turn, key, guardrail, { ...screening, value })));
    const reason = ruling.reason ? ` ${ruling.reason}` : '';
    if (ruling.action === 'block')
      return {
        blocked: `The guardrail "${guardrail.name}" blocked the ${stage}.${guardrail.quotes && stage === 'result' ? '' : reason}`,
      };
    if (ruling.action === 'ask') asks.push(`The guardrail "${guardrail.name}" asks about the ${stage}.${reason}`);
    if (ruling.value !== undefined) value = ruling.value;
  }
  return asks.length > 0 ? { value, ask: asks.join(' ') } : { value };
}

/** As `screen`, and then a person decides if a guardrail asked. The request's `args` are, say, `{ output: value }`. */
export async function screenAndAsk(turn: Turn, screening: Screening): Promise<Screened> {
  const { stage, tool } = screening;
  const key = `${screening.key}${SUBKEY}${stage}-approval`;
  const screened = await screen(turn, screening);
  // A request that is open must be answered, even if its guardrail has since been removed.
  if ('blocked' in screened || (!screened.ask && !turn.entry(key))) return screened;
  const args = { [stage]: screened.value };
  const answer = await turn.ask(key, { kind: 'approval', tool, args, message: screened.ask ?? '' });
  const by = answer.by ?? 'a person';
  if (answer.decision !== 'approve')
    return { blocked: `The ${stage} was denied by ${by}.${answer.reason ? ` Reason: ${answer.reason}` : ''}` };
  if (answer.args === undefined || canonical(answer.args) === canonical(args)) return { value: screened.value };
  const value = isRecord(answer.args) ? toJson(answer.args[stage]) : undefined;
  if (value === undefined)
    return { blocked: `The edit that ${by} made has no "${stage}", so nothing was let through.` };
  return screen(turn, { ...screening, value, edited: true });
}

function rulingOf(event: Event): Ruling {
  return GuardrailCompleted.is(event) ? event.data : { action: 'block' };
}

async function rule(turn: Turn, key: string, guardrail: Guardrail, screening: Screening): Promise<Event> {
  const { stage, tool, failed, guardrails } = screening;
  const subject = {
    stage,
    tool,
    failed,
    ...servedBy(turn),
    signal: turn.signal,
    value: toJson(screening.value) ?? null,
  };
  let ruling: Ruling;
  try {
    ruling = parseVerdict(await guardrail.check(subject, turn, `${key}${SUBKEY}`));
  } catch (error) {
    ruling = { action: 'block', reason: `It failed: ${messageOf(error)}` };
  }
  const rules = redactionsOf(guardrails);
  const changed = ruling.value !== undefined && canonical(ruling.value) !== canonical(screening.value);
  return turn.parts.finish(
    GuardrailCompleted({
      key,
      guardrail: guardrail.name,
      stage,
      tool,
      action: ruling.action,
      reason: ruling.reason && redactText(rules, ruling.reason, stage, tool),
      ...(changed && { value: redact(rules, ruling.value ?? null, stage, tool), withheld: true }),
    }),
  );
}

/** A verdict such as `false` or `{ deny }` was surely not meant to allow. */
function parseVerdict(verdict: unknown): Ruling {
  if (verdict === undefined) return { action: 'allow' };
  if (isRecord(verdict)) {
    if ('block' in verdict) return { action: 'block', reason: String(verdict.block) };
    if ('ask' in verdict) return { action: 'ask', reason: String(verdict.ask) };
    const reason = typeof verdict.reason === 'string' ? verdict.reason : undefined;
    if ('rewrite' in verdict) return { action: 'rewrite', reason, value: toJson(verdict.rewrite) ?? null };
  }
  throw new Error('A guardrail returns nothing to allow, or { rewrite }, { block } or { ask }.');
}
