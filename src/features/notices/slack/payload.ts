import { z } from 'zod';
import { invalid } from '../../accept.js';
import { ACTIONS } from './button.js';

/** A click on one of Perdure's buttons. */
export interface Click {
  /** Slack's id of the person who clicked. */
  member: string;
  decision: 'approve' | 'deny';
  value: string;
  /** Where the message is. */
  channel: string;
  ts: string;
}

const BlockActions = z.object({
  type: z.literal('block_actions'),
  user: z.object({ id: z.string() }),
  container: z.object({ channel_id: z.string(), message_ts: z.string() }),
  actions: z.tuple([z.object({ action_id: z.literal(['perdure.approve', 'perdure.deny']), value: z.string() })]),
});

/** Undefined for anything else that the Slack app sends, since one address gets all of its interactions. */
export function clickOf(form: URLSearchParams): Click | undefined {
  const { data } = BlockActions.safeParse(parsed(form.get('payload') ?? ''));
  if (!data) return undefined;
  const { user, container, actions } = data;
  const [{ action_id, value }] = actions;
  return {
    member: user.id,
    decision: ACTIONS[action_id],
    value,
    channel: container.channel_id,
    ts: container.message_ts,
  };
}

function parsed(payload: string): unknown {
  try {
    return JSON.parse(payload);
  } catch {
    throw invalid(
      'The body has no "payload" of JSON. Give Slack this address only as the Request URL for interactivity.',
    );
  }
}
