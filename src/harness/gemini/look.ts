import type { Interactions } from '@google/genai';
import {
  type Fold,
  GeminiFile,
  type GeminiMark,
  GeminiPolling,
  GeminiReached,
  GeminiWorked,
  type HarnessTurn,
  messageOf,
} from '../adapter.js';
import { beginsAfresh, emptyOutside, foldOutside, type Outside, opensReply, type Reply } from '../outside/reply.js';
import { stepsOf } from './report.js';
import { isRefusal, ONCE, type Service } from './service.js';

export interface State extends Outside {
  /** All up to here is in the log. */
  mark?: GeminiMark;
  /** The stream cannot be resumed, so the job is only polled. */
  polling?: boolean;
  /** How many of the job's files are in the log. */
  files?: number;
}

export const fold: Fold<State> = {
  version: 2,
  initial: emptyOutside,
  apply(state, event) {
    const newJob = beginsAfresh(event) || opensReply(state, event);
    foldOutside(state, event);
    if (newJob) Object.assign(state, { mark: undefined, polling: false, files: 0 });
    else if (GeminiFile.is(event)) state.files = (state.files ?? 0) + 1;
    else if (GeminiReached.is(event)) state.mark = event.data;
    else if (GeminiPolling.is(event)) state.polling = true;
  },
};

export interface Watch {
  turn: HarnessTurn<State>;
  service: Service;
  reply: Reply;
  id: string;
  quietMs: number;
}

// A job that never falls quiet is still checked against its time limit, and lets a worker drain.
const LONGEST_LOOK_MS = 20_000;

export function isRunning(status: string): boolean {
  return status === 'in_progress' || status === 'queued';
}

/** Logs what the job has said since the last look, and gives its state. Undefined if the service is away. */
export async function look(watch: Watch, signal: AbortSignal): Promise<Interactions.Interaction | undefined> {
  const { turn, service, reply, id } = watch;
  if (!turn.state.polling) await listen(watch, signal);
  const job = await service.get(id, {}, { ...ONCE, signal: limited(signal) }).catch((error: unknown) => {
    if (isRefusal(error)) throw error;
  });
  if (!job) return undefined;
  const ended = !isRunning(job.status);
  if (ended || turn.state.polling) reply.add(textOf(job), 0);
  reply.flush(ended);
  return job;
}

/** The SDK drops its own timeout when it is given a signal. */
function limited(signal: AbortSignal, ms: number = ONCE.timeout): AbortSignal {
  const controller = new AbortController();
  setTimeout(() => controller.abort(), ms).unref();
  signal.addEventListener('abort', () => controller.abort());
  return controller.signal;
}

/** Reads the stream from the last event in the log, until it ends or falls quiet. */
async function listen({ turn, service, reply, id, quietMs }: Watch, signal: AbortSignal): Promise<void> {
  const { mark } = turn.state;
  let chars = mark?.chars ?? 0;
  let marks: GeminiMark[] = [];
  reply.onFlush = () => {
    const reached = marks.findLast((each) => each.chars <= turn.state.chars);
    marks = marks.filter((each) => each.chars > turn.state.chars);
    if (reached) turn.record(GeminiReached(reached));
  };
  const done = new AbortController();
  let quiet: NodeJS.Timeout | undefined;
  try {
    const options = { maxRetries: 0, signal: AbortSignal.any([done.signal, limited(signal, LONGEST_LOOK_MS)]) };
    const events = await service.get(id, { stream: true, last_event_id: mark?.eventId }, options);
    quiet = setTimeout(() => done.abort(), quietMs);
    for await (const event of events) {
      quiet.refresh();
      const { event_id: eventId } = event;
      const { text = '', work } = contentOf(event);
      if (!eventId && (text || work)) return turn.record(GeminiPolling({ reason: 'An event has no id.' }));
      reply.add(text, chars);
      chars += text.length;
      if (eventId) marks.push({ eventId, chars });
      if (!work) continue;
      // With its mark in the same commit, so that it is never logged again.
      reply.flush(true);
      turn.record(GeminiWorked(work));
    }
  } catch (error) {
    // A stream that breaks is taken up at the next look.
    if (isRefusal(error)) turn.record(GeminiPolling({ reason: messageOf(error) }));
  } finally {
    clearTimeout(quiet);
    done.abort();
    reply.flush();
  }
}

function contentOf(event: Interactions.InteractionSSEEvent): { text?: string; work?: { step: string; text?: string } } {
  if (event.event_type === 'step.start') {
    const { step } = event;
    if (step.type === 'model_output') return { text: textOfStep(step) };
    return step.type.endsWith('_call') ? { work: { step: step.type } } : {};
  }
  if (event.event_type !== 'step.delta') return {};
  const { delta } = event;
  if (delta.type === 'text') return { text: delta.text };
  if (delta.type !== 'thought_summary' || delta.content?.type !== 'text') return {};
  return { work: { step: 'thought', text: delta.content.text } };
}

/** All that the agent has said since its input. */
function textOf(job: Interactions.Interaction): string {
  return stepsOf(job).map(textOfStep).join('');
}

function textOfStep(step: Interactions.Step): string {
  if (step.type !== 'model_output') return '';
  return (step.content ?? []).map((part) => (part.type === 'text' ? part.text : '')).join('');
}
