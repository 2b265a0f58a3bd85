import type { Event, Fields } from '../kernel/events.js';
import { digest } from '../kernel/ids.js';
import { canonical } from '../kernel/json.js';
import type { ModelCall } from '../model/call.js';
import type { ModelHooks } from '../model/hooks.js';
import type { Message, ModelRequest } from '../model/types.js';

/** The request of one attempt at a model call, rebuilt from the log. */
export interface ExactRequest {
  /** The event that began the attempt. */
  seq: number;
  model: string;
  /** Null if the log does not hold it. */
  request: ModelRequest | null;
  /** Whether it is just what the model was given. If not, `reason` says why. */
  exact: boolean;
  reason: string | null;
  changedByHook: boolean;
}

/** How what was sent differs from what the harness asked for. It is logged with the attempt's intent, as `sent`. */
export interface RequestChange {
  /** Of all that was sent, by which a rebuilt request is checked. */
  digest: string;
  set?: Partial<ModelRequest>;
  unset?: string[];
  /** New messages, and runs of the original ones. */
  messages?: (Message | [from: number, to: number])[];
  /** The change itself was left out. */
  omitted?: true;
}

// A hook that rewrites the whole transcript in each call would make the log grow with the square of its length.
const LARGEST_CHANGE_CHARS = 65_536;

/** The same call, but with its intent noting what hooks and the model's own limit make of its request. */
export function witnessed(call: ModelCall, runtimeHooks: readonly ModelHooks[]): ModelCall {
  const { hooks = [], models, labels } = call;
  const mayChange =
    [...runtimeHooks, ...hooks].some(({ beforeModel }) => beforeModel) || models.some((each) => each.maxOutputTokens);
  // Without `intent` the request cannot be rebuilt in any case, and a judge's holds what readers may not see.
  if (!mayChange || !call.intent) return call;
  const intent: Fields = { ...call.intent };
  const witness: ModelHooks = {
    beforeModel({ request }) {
      intent.sent = changeOf(call.request, request, labels?.withheld === true);
    },
  };
  return { ...call, intent, hooks: [...hooks, witness] };
}

export function digestOf(request: ModelRequest): string {
  return digest(canonical(JSON.parse(JSON.stringify(request))));
}

/** With `withheld`, a changed message could carry a reply that readers may not see, so it is not logged. */
function changeOf(asked: ModelRequest, sent: ModelRequest, withheld: boolean): RequestChange {
  const before: Fields = { ...asked };
  const after: Fields = { ...sent };
  const changed = Object.keys({ ...before, ...after }).filter(
    (name) => name !== 'messages' && before[name] !== after[name],
  );
  const unset = changed.filter((name) => after[name] === undefined);
  const messages = sent.messages === asked.messages ? undefined : runsOf(asked.messages, sent.messages);
  const change = {
    set: Object.fromEntries(changed.map((name) => [name, after[name]])),
    unset: unset.length > 0 ? unset : undefined,
    messages,
  };
  const unfit =
    JSON.stringify(change).length > LARGEST_CHANGE_CHARS || (withheld && messages?.some((run) => !Array.isArray(run)));
  return { digest: digestOf(sent), ...(unfit ? { omitted: true } : change) };
}

function runsOf(asked: readonly Message[], sent: readonly Message[]): RequestChange['messages'] {
  const texts = asked.map((message) => JSON.stringify(message));
  const places = new Map(texts.map((text, index) => [text, index]));
  const runs: RequestChange['messages'] = [];
  for (const message of sent) {
    const text = JSON.stringify(message);
    const [last, place] = [runs.at(-1), places.get(text)];
    if (Array.isArray(last) && texts[last[1]] === text) last[1] += 1;
    else runs.push(place === undefined ? message : [place, place + 1]);
  }
  return runs;
}

export function wasWitnessed(event: Event): event is Event<{ sent: RequestChange }> & { readonly witnessed?: never } {
  return event.data.sent !== undefined;
}

export function applyChange(asked: ModelRequest, { set, unset = [], messages }: RequestChange): ModelRequest {
  return {
    ...asked,
    ...set,
    ...Object.fromEntries(unset.map((name) => [name, undefined])),
    messages: messages?.flatMap((run) => (Array.isArray(run) ? asked.messages.slice(...run) : run)) ?? asked.messages,
  };
}
