import type { Reply, Said } from '../../features/chat/pieces.js';
import type { ChatReader } from '../../features/chat/reader.js';
import type { Run } from './act.js';
import { waitingOutcomeOf } from './interrupts.js';
import type { AgUiEvent } from './messages.js';
import { PageCopy } from './page-copy.js';
import { heldIn, type RunInput } from './request.js';

interface Viewer {
  isUser: boolean;
  /** Its stream stays open while the session waits for someone else. */
  patient: boolean;
  signal: AbortSignal;
}

/** The events of one run, which lasts until the replies that are due have ended, or the session rests. */
export async function* eventsOf(body: RunInput, run: Run, viewer: Viewer): AsyncGenerator<AgUiEvent> {
  const { threadId, runId } = body;
  const { reader, due } = run;
  const page = new PageCopy(heldIn(body), run.onlyReads);
  yield { type: 'RUN_STARTED', threadId, runId, protocolVersion: '1.0' };
  const conversation = reader ? yield* follow(reader, due, page, viewer) : [];
  const ending = endingOf(conversation, due.at(-1), viewer.isUser);
  yield* page.finish(conversation);
  yield ending.type === 'RUN_FINISHED' ? { ...ending, threadId, runId } : ending;
}

/** Returns the conversation as it is at the end. */
async function* follow(
  reader: ChatReader,
  due: readonly string[],
  page: PageCopy,
  { signal, patient }: Viewer,
): AsyncGenerator<AgUiEvent, (Said | Reply)[]> {
  const { view } = reader;
  const left = new Set(due);
  let queued = (await reader.history()).slice(view.messages.length);
  const conversation = (): (Said | Reply)[] => [
    ...view.messages,
    ...queued.filter(({ mailId }) => !view.messages.some((each) => each.mailId === mailId)),
  ];
  function* updates(last: boolean): Generator<AgUiEvent> {
    for (const reply of view.replies.filter(({ mailId }) => left.has(mailId))) {
      yield* page.update(conversation(), reply, last);
      if (reply.ending) left.delete(reply.mailId);
    }
  }
  for await (const _ of reader.changes(signal, patient)) {
    yield* updates(false);
    if (!left.has(due.at(-1) ?? '')) break;
  }
  // A cancel drops the messages that were queued, and the log does not say so.
  if (conversation().length > view.messages.length) queued = (await reader.history()).slice(view.messages.length);
  yield* updates(true);
  return conversation();
}

/** `mailId` is that of the last message that the run was to answer. Without one, an old failure raises no new error. */
function endingOf(conversation: readonly (Said | Reply)[], mailId: string | undefined, isUser: boolean): AgUiEvent {
  const finished = (outcome: object, status?: string, error?: string): AgUiEvent => ({
    type: 'RUN_FINISHED',
    outcome,
    metadata: { perdure: { status, error } },
  });
  const replies = conversation.filter((each) => each.role === 'assistant');
  const own = replies.findLast((reply) => reply.mailId === mailId);
  const latest = replies.at(-1);
  if (own?.ending) {
    const { status, error } = own.ending;
    const { inputTokens, outputTokens } = own.usage ?? {};
    const usage = own.usage && [{ inputTokens, outputTokens }];
    if (error) return { type: 'RUN_ERROR', code: status, message: error, usage };
    if (status === 'cancelled') return { ...finished({ type: 'cancelled' }, status), usage };
    const output = own.pieces.filter((piece) => piece.kind === 'note').find(({ name }) => name === 'output');
    return { ...finished({ type: 'success' }, status), result: output?.data, usage };
  }
  if (latest && !latest.ending) return finished(waitingOutcomeOf(latest, isUser), 'waiting');
  if (mailId === undefined) return finished({ type: 'success' }, latest?.ending?.status, latest?.ending?.error);
  const queued = conversation.some((each) => each.mailId === mailId);
  return queued ? finished({ type: 'success' }, 'waiting') : finished({ type: 'cancelled' }, 'cancelled');
}
