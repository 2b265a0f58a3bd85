import { asKnown, isOneOf } from '../conversation/known-event.js';
import { marksText } from '../kernel/effects.js';
import { type Event, type Fields, RequestAnswered, RequestOpened } from '../kernel/events.js';
import { isRecord } from '../kernel/json.js';
import { ModelCompleted } from '../model/events.js';
import { callKeyOf } from './call-key.js';

export const AUDIT_KINDS = [
  'message',
  'call',
  'outcome',
  'request',
  'answer',
  'child',
  'cancel',
  'retry',
  'operator',
] as const;
export type AuditKind = (typeof AUDIT_KINDS)[number];

/** One thing that someone did. What does not apply, or was not recorded, is null. */
export interface AuditEntry {
  time: number;
  kind: AuditKind;
  /** The type of the event or of the operator's action. */
  type: string;
  /** A person, a key's name or an agent. */
  actor: string | null;
  sessionId: string | null;
  /** Its place in the session's log, or in the record of operators' actions. */
  seq: number;
  tool: string | null;
  args: unknown;
  /** Who approved a call, or had it tried again after a doubt. */
  allowedBy: string | null;
  /** A request's kind, an answer's decision, or `ok` or an error's code for an outcome. */
  outcome: string | null;
  reason: string | null;
}

type Particulars = Pick<AuditEntry, 'kind'> & Partial<AuditEntry>;

const STARTS = ['tool.started', 'step.started', 'call.started'] as const;
const ENDS = ['tool.completed', 'step.completed'] as const;
const OTHER_OUTCOMES = ['tool.failed', 'step.failed', 'call.failed', 'tool.late', 'step.late', 'call.late'] as const;

// An approval that names no one is still an approval, and must not read as none.
const UNNAMED = 'someone unnamed';

/** Turns one session's events, given in order, into audit entries. */
export class AuditFold {
  readonly #session: string;
  readonly #harness: string;
  /** The agent that has the conversation. */
  #agent: string;
  readonly #asked = new Map<string, Pick<AuditEntry, 'tool' | 'args'> & { kind: string; approvedBy: string[] }>();
  /** Who approved each call. That outlasts a failure, since a retry of the turn runs the call under the same approval. */
  readonly #approved = new Map<string, string>();
  /** Who had a call tried again after a doubt. */
  readonly #repeated = new Map<string, string>();

  constructor(session: string, harness: string) {
    this.#session = session;
    this.#harness = harness;
    this.#agent = harness;
  }

  next(event: Event): AuditEntry | undefined {
    if (ModelCompleted.is(event)) this.#agent = event.data.agent ?? this.#harness;
    const particulars = this.#ofRequest(event) ?? this.#ofCall(event) ?? this.#ofTurn(event);
    return particulars && entryOf(event, { sessionId: this.#session, ...particulars });
  }

  /** A root's copy of its child's request has no key, and is left to the child. */
  #ofRequest(event: Event): Particulars | undefined {
    if (RequestOpened.is(event) && event.data.key !== undefined) {
      const { key, tool, args, kind, message, facts, approvedBy = [] } = event.data;
      this.#asked.set(key, { tool, args, kind, approvedBy });
      // It is the runtime that asks this, and not the agent.
      if (kind === 'code_changed') return { kind: 'request', args, outcome: kind, reason: message };
      const reason = facts === undefined ? null : `Its facts: ${JSON.stringify(facts)}`;
      return { kind: 'request', actor: this.#agent, tool, args, outcome: kind, reason };
    }
    if (!RequestAnswered.is(event) || event.data.key === undefined) return undefined;
    const { key, decision, by, reason, args, value, result } = event.data;
    const asked = this.#asked.get(key);
    this.#asked.delete(key);
    const call = callKeyOf(key);
    if (call !== key && asked?.tool) {
      if (decision === 'approve')
        this.#approved.set(call, [...(args === undefined ? asked.approvedBy : []), by ?? UNNAMED].join(', '));
      if (decision === 'retry' && asked.kind === 'in_doubt') this.#repeated.set(call, by ?? UNNAMED);
    }
    const given = args ?? value ?? result ?? asked?.args;
    return { kind: 'answer', actor: by, tool: asked?.tool, args: given, outcome: decision, reason };
  }

  #ofCall(event: Event): Particulars | undefined {
    if (!isOneOf(event, ...STARTS, ...ENDS, ...OTHER_OUTCOMES)) return undefined;
    // A call whose result is held for guardrails logs its attempts apart. Its first start and its end are told as a tool's.
    if (event.type === 'call.started' && event.data.attempt === 1) return undefined;
    const key = 'key' in event.data ? callKeyOf(event.data.key) : '';
    const allowedBy = this.#repeated.get(key) ?? this.#approved.get(key);
    const call = { actor: this.#agent, tool: textOf(event.data.tool), allowedBy };
    if (isOneOf(event, ...STARTS))
      return { kind: 'call', ...call, args: event.data.args, reason: marksText(event.data) };
    const { data } = event;
    if (isOneOf(event, ...ENDS)) {
      this.#repeated.delete(key);
      if (data.error === undefined) this.#approved.delete(key);
    }
    const error: Fields = isRecord(data.error) ? data.error : { code: 'ok' };
    const settled = data.settledBy === undefined ? null : `Settled by ${data.settledBy}.`;
    if ('reused' in data && data.reused)
      return {
        kind: 'outcome',
        ...call,
        outcome: 'reused',
        reason: `It did not run: "${data.reused.key}" had been done.`,
      };
    return { kind: 'outcome', ...call, outcome: textOf(error.code), reason: textOf(error.message) ?? settled };
  }

  #ofTurn(event: Event): Particulars | undefined {
    const { type, data } = asKnown(event);
    switch (type) {
      case 'turn.started':
        // A new turn may use the same keys.
        this.#approved.clear();
        // A child's input, and its result, are told by its parent's `child.started`.
        return data.replyTo || data.child ? undefined : { kind: 'message', actor: textOf(data.by), args: data.input };
      case 'message.steered':
        return { kind: 'message', actor: textOf(data.by), args: data.input };
      case 'send.started':
        return { kind: 'message', actor: this.#agent, args: { to: data.to } };
      case 'child.started':
        return { kind: 'child', actor: this.#agent, args: { sessionId: data.sessionId, input: data.input } };
      case 'session.cancelled':
        return { kind: 'cancel', actor: textOf(data.by) };
      case 'turn.retried':
        return data.replyTo ? undefined : { kind: 'retry', actor: textOf(data.by), args: { turn: data.turn } };
      case 'turn.ended':
        this.#repeated.clear();
        this.#asked.clear();
        return undefined;
      default:
        return undefined;
    }
  }
}

export function operatorEntry(event: Event): AuditEntry {
  const { by, session, tool, args } = event.data;
  return entryOf(event, { kind: 'operator', actor: textOf(by), sessionId: textOf(session), tool: textOf(tool), args });
}

function entryOf({ time, type, seq }: Event, particulars: Particulars): AuditEntry {
  const { kind, actor = null, sessionId = null, tool = null, args = null } = particulars;
  const { allowedBy = null, outcome = null, reason = null } = particulars;
  return { time, kind, type, actor, sessionId, seq, tool, args, allowedBy, outcome, reason };
}

function textOf(value: unknown): string | null {
  return typeof value === 'string' ? value : null;
}
