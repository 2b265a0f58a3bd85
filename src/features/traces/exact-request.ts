import { SUMMARY, summaryRequest } from '../../agent/context/summary.js';
import { JUDGING, PromptSet } from '../../agent/events.js';
import { type Recipe, stepRequest } from '../../agent/request.js';
import { transcriptFold } from '../../agent/transcript.js';
import { isOneOf } from '../../conversation/known-event.js';
import { PerdureError } from '../../kernel/errors.js';
import { type Event, TurnEnded } from '../../kernel/events.js';
import { digest } from '../../kernel/ids.js';
import { asText } from '../../kernel/json.js';
import { readEvents } from '../../kernel/pages.js';
import { withoutVoids } from '../../kernel/retry.js';
import type { SessionRow } from '../../kernel/store.js';
import { ModelCompleted, ModelStarted } from '../../model/events.js';
import type { ModelRequest } from '../../model/types.js';
import type { Parts } from '../../runtime/parts.js';
import { forReaders } from '../../tool/withheld.js';
import { applyChange, digestOf, type ExactRequest, wasWitnessed } from '../../trace/request-change.js';
import { acceptCount } from '../accept.js';

/** What the agent loop adds to the intent of a model call. */
type AgentIntent = Recipe & { drop?: number; inputTokens?: number; words?: number };

const WITHHELD = '[Withheld from readers by a guardrail.]';

const REASONS = {
  judge: "A judge's request holds what it was checking, which readers may not see, so it is not logged.",
  foreign: 'This call was not made by an agent of this runtime, so its request is not in the log.',
  withheld: 'Replies that guardrails did not release are left out.',
  prompt: 'The instructions or tools in the log are not those that were sent, as when a secret was removed from them.',
  omitted: 'A hook changed the request, and the change was too large to log or may hold a withheld reply.',
  mismatch: 'It does not match the digest of what was sent: a hook changed it in place, or a secret was removed.',
};

/** `seq` is any event of the attempt. The request is made by the code that made it then, from the log before it. */
export async function exactRequest(parts: Parts, session: SessionRow, seq: number): Promise<ExactRequest> {
  const events = await eventsUpTo(parts, session, acceptCount('seq', seq, 1, session.seq));
  const intent = intentOf(session, events);
  const before = withoutVoids(events.slice(0, intent.seq - 1));
  const { model, purpose } = intent.data;
  const found = { seq: intent.seq, model: String(model), changedByHook: false };
  const rebuilt = purpose === JUDGING ? undefined : rebuild(before, intent);
  if (!rebuilt)
    return { ...found, request: null, exact: false, reason: REASONS[purpose === JUDGING ? 'judge' : 'foreign'] };

  let { request, reason } = rebuilt;
  if (JSON.stringify(request.messages).includes(WITHHELD)) reason = REASONS.withheld;
  if (wasWitnessed(intent)) {
    const { sent } = intent.data;
    const { maxOutputTokens: _, ...set } = sent.set ?? {};
    request = applyChange(request, sent);
    found.changedByHook = Boolean(sent.omitted || sent.unset || sent.messages) || Object.keys(set).length > 0;
    if (sent.omitted) reason = REASONS.omitted;
    else if (digestOf(request) !== sent.digest) reason ??= REASONS.mismatch;
  }
  // Under a budget the gate sets a limit, which is the output that it reserves.
  const reserved = ModelStarted.is(intent) ? intent.data.estimate?.outputTokens : 0;
  if (reserved) request = { ...request, maxOutputTokens: reserved };
  return { ...found, request: JSON.parse(JSON.stringify(request)), exact: reason === null, reason };
}

async function eventsUpTo({ store }: Parts, session: SessionRow, seq: number): Promise<Event[]> {
  const events: Event[] = [];
  for await (const page of readEvents(store, { ...session, seq }, 0)) events.push(...page);
  return events.slice(0, seq);
}

function intentOf({ id }: SessionRow, events: readonly Event[]): Event {
  const last = events.at(-1);
  const { key, attempt } = last?.data ?? {};
  const intent = events.findLast(
    (each) => ModelStarted.is(each) && each.data.key === key && each.data.attempt === attempt,
  );
  const ofModel =
    last && isOneOf(last, 'model.started', 'model.delta', 'model.draft', 'model.completed', 'model.failed');
  if (ofModel && (intent || ModelCompleted.is(last))) return intent ?? last;
  throw new PerdureError(
    'not_found',
    `Event ${events.length} of session "${id}" is ${last?.type}, and no request was sent for it. The model calls' numbers are shown by: perdure trace ${id}`,
  );
}

function rebuild(
  before: readonly Event[],
  intent: Event,
): { request: ModelRequest; reason: string | null } | undefined {
  if (!ModelStarted.is(intent)) return undefined;
  const { purpose, resultChars, drop, inputTokens, words }: AgentIntent = intent.data;
  const fold = transcriptFold(resultChars);
  const transcript = fold.initial();
  const released = new Set(before.flatMap((event) => (TurnEnded.is(event) ? asText(event.data.output ?? '') : [])));
  for (const event of before) {
    const shown = readable(event, released);
    // The notes are the model's own words, which its calls show in any case.
    fold.apply(transcript, shown === event ? event : { ...shown, data: { ...shown.data, memo: event.data.memo } });
  }
  if (purpose === SUMMARY && drop && inputTokens && words)
    return { request: summaryRequest(transcript, { drop, inputTokens, words }), reason: null };
  const set = before.findLast((event) => PromptSet.is(event));
  if (!set) return undefined;
  const { instructions, tools, outputSchema } = set.data;
  const prompt = { instructions, tools, outputSchema };
  return {
    request: stepRequest(prompt, transcript, intent.data),
    reason: digest(JSON.stringify(prompt)) === set.data.digest ? null : REASONS.prompt,
  };
}

/** As `forReaders`, but a reply keeps the text that became a turn's output, and a mark for the rest. */
function readable(event: Event, released: ReadonlySet<string>): Event {
  const shown = forReaders(event);
  if (shown === event || !ModelCompleted.is(event)) return shown;
  const content = event.data.content.map((part) =>
    part.type === 'call' || (part.type === 'text' && released.has(part.text)) ? part : { type: 'text', text: WITHHELD },
  );
  return { ...shown, data: { ...shown.data, content } };
}
