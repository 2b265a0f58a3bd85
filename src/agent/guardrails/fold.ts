import { type Event, MessageSteered, TurnStarted } from '../../kernel/events.js';
import { asText, canonical } from '../../kernel/json.js';
import { ModelStarted } from '../../model/events.js';
import { assistantMessage } from '../../model/message.js';
import type { Message } from '../../model/types.js';
import { JUDGING, ScreeningCompleted } from '../events.js';
import { userMessage } from '../input.js';
import type { Transcript } from '../state.js';

export const OUTPUT_KEY = 'output';

const WITHHELD = '[This reply was withheld.]';

/**
 * Keeps what guardrails blocked or rewrote out of the transcript, and returns whether the event is theirs alone. It goes
 * by the log and not by the agent's options, so a blocked input stays out after its guardrail is removed.
 */
export function foldScreening(transcript: Transcript, event: Event): boolean {
  if (event.data.purpose === JUDGING) return true;
  if (ModelStarted.is(event)) transcript.unscreened = undefined;
  else if (TurnStarted.is(event) || MessageSteered.is(event)) {
    const before = transcript.unscreened ?? [];
    transcript.unscreened = TurnStarted.is(event) ? before.map((each) => ({ ...each, earlier: true })) : before;
    transcript.unscreened.push({ key: `input${event.seq}`, input: event.data.input });
  } else if (ScreeningCompleted.is(event)) {
    if (event.data.key === OUTPUT_KEY) settleOutput(transcript, event.data);
    else settleInput(transcript, event.data);
    return true;
  }
  return false;
}

type Settled = Parameters<typeof ScreeningCompleted>[0];

function settleInput(transcript: Transcript, { key, value, error }: Settled): void {
  const settled = transcript.unscreened?.find((each) => each.key === key);
  if (!settled) return;
  const later = transcript.unscreened?.filter((each) => each !== settled) ?? [];
  transcript.unscreened = later;
  if (error && !settled.earlier) transcript.turn.failure = error;
  if (!error && value === undefined) return;
  // Found by content, since compaction moves messages. The same text may have been sent again since.
  const sent = canonical(userMessage(settled.input));
  const copies = later.filter(({ input }) => canonical(userMessage(input)) === sent).length;
  const places = transcript.messages.flatMap((each, index) =>
    each.role === 'user' && canonical(each) === sent ? index : [],
  );
  const index = places.at(-1 - copies);
  if (index === undefined) return;
  replace(transcript, index, value === undefined ? [] : [userMessage(value)]);
}

function settleOutput(transcript: Transcript, { value, error }: Settled): void {
  const index = transcript.messages.length - 1;
  if (error)
    transcript.turn = { ...transcript.turn, reply: undefined, direct: undefined, lastWord: undefined, failure: error };
  // An output that a tool gave directly is a result to the model, and the guardrails on results decide about those.
  if (transcript.messages[index]?.role !== 'assistant' || (!error && value === undefined)) return;
  const text = (error ? '' : asText(value).trim()) || WITHHELD;
  replace(transcript, index, [assistantMessage([{ type: 'text', text }])]);
}

function replace(transcript: Transcript, index: number, added: Message[]): void {
  const size = (messages: Message[]): number =>
    messages.reduce((sum, { content }) => sum + JSON.stringify(content).length, 0);
  transcript.chars += size(added) - size(transcript.messages.splice(index, 1, ...added));
  if (index < transcript.turn.start) transcript.turn.start += added.length - 1;
}
