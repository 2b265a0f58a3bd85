// AG-UI has one kind of request. Whether it sends, edits, regenerates, answers or only reads follows from the log.
import { isDeepStrictEqual } from 'node:util';
import { acceptInput } from '../../features/accept.js';
import type { Chat, Sent } from '../../features/chat/chat.js';
import { type Prose, type Reply, type Said, waitsForOthers } from '../../features/chat/pieces.js';
import type { ChatReader } from '../../features/chat/reader.js';
import type { TenantScope } from '../../features/operation.js';
import { answersIn } from './interrupts.js';
import { contentOf, type Message } from './messages.js';
import { heldIn, inputOf, type RunInput } from './request.js';
import { rememberRun, wasServed } from './run-ids.js';
import { withoutFiles } from './snapshot.js';

/** What a run is to show. */
export interface Run {
  /** Reads from the start of the log. Undefined if the chat has not begun. */
  reader: ChatReader | undefined;
  /** The mail ids of the messages whose replies it streams, in order. */
  due: string[];
  /** The request changed nothing, and asks for the history. */
  onlyReads: boolean;
}

/** Does what a request asks of the chat. If any of it is refused, nothing is stored. */
export async function act(scope: TenantScope, chat: Chat, body: RunInput): Promise<Run> {
  const reader = chat.reader();
  const history = (await reader?.history()) ?? [];
  const replies = reader?.view.replies ?? [];
  const underWay = [
    ...replies.slice(-1).filter(({ ending }) => !ending),
    ...history.slice(reader?.view.messages.length),
  ];
  const due = underWay.map(({ mailId }) => mailId);
  const answers = answersIn(body, replies);
  const message = heldIn(body).at(-1);
  if (message?.role !== 'user') {
    if (answers.length > 0) await chat.answer(answers);
    return { reader, due, onlyReads: answers.length === 0 };
  }

  const input = inputOf(message);
  const run = { runId: body.runId, messageId: message.id };
  const said = history.find((each): each is Said => each.role === 'user' && each.id === message.id);
  const repeated = reader !== undefined && (await wasServed(scope, reader.row, run));
  let sent: Sent | undefined;
  if (!said && !repeated) {
    // A client must dismiss its interrupts to send a message. The message alone ends that wait, with no reply to a denial.
    const dismissed = answers.every(({ cancelled }) => cancelled) && !replies.slice(-1).some(waitsForOthers);
    sent = await chat.send(message.id, input, { answers: dismissed ? [] : answers });
  } else if (reader && said && !repeated && (await differs(scope, reader, said, message))) {
    sent = await chat.send(message.id, input, { edit: true });
  } else if (said && !repeated && asksAgain(body, said, history)) {
    sent = await chat.regenerate(message.id);
  } else if (answers.length > 0) await chat.answer(answers);

  const row = sent?.reader.row ?? reader?.row;
  if (row && !repeated) await rememberRun(scope, row, run);
  if (sent && row?.uid !== reader?.row.uid) return { reader: chat.reader(), due: [sent.mailId], onlyReads: false };
  // A request that is sent again gets its reply as the first would have, even if that has ended.
  const own = sent?.mailId ?? (repeated && said?.start ? said.mailId : undefined);
  if (own && !due.includes(own)) return { reader, due: sent ? [...due, own] : [own], onlyReads: false };
  return { reader, due, onlyReads: false };
}

/** The log has the message after redaction. The page may have it as it was typed, or as a snapshot gave it. */
async function differs({ core }: TenantScope, { row }: ChatReader, said: Said, message: Message): Promise<boolean> {
  const stored = contentOf(said.input);
  if ([stored, withoutFiles(stored)].some((form) => isDeepStrictEqual(form, message.content))) return false;
  return !isDeepStrictEqual(stored, contentOf(await acceptInput(core, row.harness, inputOf(message), row)));
}

/**
 * Whether a request that ends with a known message asks for another reply to it. A page that lacks the words before that
 * message has not seen its reply either: it queued the message, and has come back for the rest.
 */
function asksAgain({ messages, resume }: RunInput, said: Said, history: readonly (Said | Reply)[]): boolean {
  const ended = history.some((each) => each.role === 'assistant' && each.mailId === said.mailId && each.ending);
  if (!ended || resume?.length) return false;
  const before = history.slice(0, history.indexOf(said)).findLast((each) => each.role === 'assistant');
  const words = before?.pieces.findLast((piece): piece is Prose => piece.kind === 'text');
  return !words || messages.length === 1 || messages.some(({ id }) => id === words.id);
}
