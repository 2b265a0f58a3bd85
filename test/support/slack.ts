/** Slack on loopback: its Web API as far as it is used, with the refusals of the real one, and the clicks that it sends. */
import { createHmac } from 'node:crypto';
import { EventEmitter, once } from 'node:events';
import type { ServerResponse } from 'node:http';
import { z } from 'zod';
import { loopback, sendJson } from './loopback.js';

export const token = 'xoxb-dummy-token';
export const signingSecret = 'dummy-signing-secret';
export type Fields = Record<string, string>;

const distinct = (ids: unknown[]) => new Set(ids.filter(Boolean)).size === ids.filter(Boolean).length;
const plainText = (most: number) =>
  z.strictObject({ type: z.literal('plain_text'), text: z.string().min(1).max(most), emoji: z.boolean().optional() });
const Button = z.strictObject({
  type: z.literal('button'),
  text: plainText(75),
  action_id: z.string().max(255),
  value: z.string().min(1).max(2000),
  style: z.enum(['primary', 'danger']).optional(),
});
const block_id = z.string().max(255).optional();
const elements = z
  .array(Button)
  .min(1)
  .max(25)
  .refine((all) => distinct(all.map((each) => each.action_id)));
/** Block Kit's limits. Slack also takes `mrkdwn` text, which is left out so that no test passes with it. */
const Blocks = z
  .array(
    z.discriminatedUnion('type', [
      z.strictObject({ type: z.literal('section'), block_id, text: plainText(3000) }),
      z.strictObject({ type: z.literal('actions'), block_id, elements }),
    ]),
  )
  .max(50)
  .refine((all) => distinct(all.map((each) => each.block_id)));
// Slack does not document this limit. Its users have met it at about this size.
const ALL_BLOCKS_CHARS = 13_000;

function refusalOf(method: string, fields: Fields, posts: Fields[]) {
  if (!fields.channel) return 'channel_not_found';
  if (!fields.text && !fields.blocks) return 'no_text';
  if (fields.blocks && !Blocks.safeParse(JSON.parse(fields.blocks)).success) return 'invalid_blocks';
  if (fields.blocks?.length > ALL_BLOCKS_CHARS) return 'msg_blocks_too_long';
  if (method === 'chat.postEphemeral' && !fields.user) return 'user_not_in_channel';
  if (method !== 'chat.update') return undefined;
  if (fields.text?.length > 4000) return 'msg_too_long';
  return posts[Number.parseInt(fields.ts, 10) - 1]?.channel === fields.channel ? undefined : 'message_not_found';
}

/** A message as a person sees it. */
function shown(fields: Fields) {
  const blocks = Blocks.parse(JSON.parse(fields.blocks ?? '[]'));
  const buttons = blocks.flatMap((block) => (block.type === 'actions' ? block.elements : []));
  const sections = blocks.flatMap((block) => (block.type === 'section' ? block.text.text : []));
  const text = blocks.length > 0 ? sections.join('\n') : fields.text;
  return { fields, blocks, buttons, text, labels: buttons.map((button) => button.text.text) };
}

export type Shown = ReturnType<typeof shown>;

/** `onPost` may break the reply, and says whether the message is kept. Replies to updates wait for `updatesWaitFor`. */
export async function slackServer(
  onPost = (_response: ServerResponse, _fields: Fields) => true,
  updatesWaitFor?: Promise<void>,
) {
  const posts: Fields[] = [];
  const messages: object[] = [];
  const unread: Record<string, Fields[]> = { 'chat.postMessage': [], 'chat.update': [], 'chat.postEphemeral': [] };
  const calls = new EventEmitter();
  const server = await loopback(async ({ url, body, headers }, response) => {
    const method = url.slice(1);
    const fields = Object.fromEntries(new URLSearchParams(body));
    if (headers.authorization !== `Bearer ${token}`) return sendJson(response, { ok: false, error: 'invalid_auth' });
    if (!method.startsWith('chat.')) {
      const found = messages.map((each) => (fields.include_all_metadata === 'true' ? each : { ...each, metadata: {} }));
      return sendJson(response, { ok: true, messages: found });
    }
    const error = refusalOf(method, fields, posts);
    if (error) return sendJson(response, { ok: false, error });
    const ts = method === 'chat.postMessage' ? `${posts.push(fields)}.000100` : fields.ts;
    unread[method].push({ ...fields, ts });
    calls.emit(method);
    if (method === 'chat.update') await updatesWaitFor;
    if (method === 'chat.postMessage' && onPost(response, fields))
      messages.unshift({ ts, user: 'U1', text: fields.text, metadata: JSON.parse(fields.metadata) });
    if (!response.writableEnded && !response.destroyed) sendJson(response, { ok: true, ts });
  });

  /** Waits for the next call of a method that Slack accepted. */
  async function next(method: 'chat.postMessage' | 'chat.update' | 'chat.postEphemeral') {
    while (unread[method].length === 0) await once(calls, method);
    return shown(unread[method].shift() as Fields);
  }
  return { server, posts, messages, unread, next, connection: { token, apiUrl: server.url } };
}

/** The body that Slack posts when `user` clicks a button of a message. */
export function clickBody({ fields, blocks, buttons }: Shown, label: string, user: string) {
  const button = buttons.find(({ text }) => text.text === label);
  if (!button) throw new Error(`The message has no button "${label}".`);
  const payload = {
    type: 'block_actions',
    user: { id: user, username: 'someone', name: 'someone', team_id: 'T001' },
    api_app_id: 'A001',
    container: { type: 'message', message_ts: fields.ts, channel_id: fields.channel, is_ephemeral: false },
    trigger_id: '1.2.3',
    team: { id: 'T001', domain: 'team' },
    channel: { id: fields.channel, name: 'approvals' },
    message: { type: 'message', bot_id: 'B001', ts: fields.ts, text: fields.text, blocks },
    state: { values: {} },
    actions: [{ ...button, block_id: 'Ab1', action_ts: '2.000100' }],
  };
  return new URLSearchParams({ payload: JSON.stringify(payload) }).toString();
}

export function signed(body: string, { secret = signingSecret, ageSeconds = 0 } = {}) {
  const time = String(Math.floor(Date.now() / 1000) - ageSeconds);
  return {
    'content-type': 'application/x-www-form-urlencoded',
    'x-slack-request-timestamp': time,
    'x-slack-signature': `v0=${createHmac('sha256', secret).update(`v0:${time}:${body}`).digest('hex')}`,
  };
}
