import type { Interactions } from '@google/genai';
import { z } from 'zod';
import { type HarnessTurn, isAddress, type MessagePart, partsOf } from '../adapter.js';
import { framed } from '../outside/input.js';
import { recap } from '../outside/recap.js';
import type { State } from './look.js';
import type { Review } from './plan.js';

/** The last job of a session that completed. */
export const Kept = z.object({ id: z.string(), sessionId: z.string(), environment: z.string().optional() });
export type Kept = z.infer<typeof Kept>;

/** What a job is to do: the turn's input or, with `review`, what was decided about the plan that `last` made. */
export interface Ask {
  last: Kept | undefined;
  review?: Review;
}

/** The fields of a start that say what the job is told, and what it goes on from. */
export interface Opening {
  input: string | Interactions.Content[];
  previous_interaction_id?: string;
  environment?: string;
}

const FILES_GONE = 'The files from this conversation have expired, so you are in a new environment.\n\n';

/** The ways to start the job, best first. Google forgets interactions and environments, each in its own time. */
export function openingsOf(turn: HarnessTurn<State>, { last, review }: Ask): [Opening, ...Opening[]] {
  const told = (before: string, after = ''): Opening['input'] => {
    const parts = framed(before, turn.input, after);
    const [only] = parts;
    return only?.type === 'text' && !partsOf(turn.input) ? only.text : parts.map(contentOf);
  };
  if (!last) return [{ input: told('') }];
  const planned = review && `\n\nYou have proposed this plan:\n\n${review.plan}\n\n${review.message}`;
  const afresh = { input: told(recap(turn.history), planned) };
  const continued = { input: review?.message ?? told(''), previous_interaction_id: last.id };
  const { environment } = last;
  if (!environment) return [continued, afresh];
  // An environment may come along with its conversation, and a fork must not change its parent's files.
  if (last.sessionId !== turn.sessionId) return [afresh];
  return [
    { ...continued, environment },
    { ...afresh, environment },
    { input: told(FILES_GONE + recap(turn.history), planned) },
  ];
}

function contentOf(part: MessagePart): Interactions.Content {
  if (part.type === 'text') return part;
  const { data, mediaType } = part;
  const type = (['image', 'audio', 'video'] as const).find((each) => mediaType.startsWith(`${each}/`)) ?? 'document';
  const source = isAddress(data) ? { uri: data } : { data };
  // An image that is given by its address may be of the type `image/*`.
  return { type, ...source, ...(!mediaType.endsWith('/*') && { mime_type: mediaType }) };
}
