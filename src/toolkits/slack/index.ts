import type { ConversationsHistoryResponse, ConversationsRepliesResponse, WebClient } from '@slack/web-api';
import { z } from 'zod';
import { isRecord } from '../../kernel/json.js';
import { misconfigured } from '../../kernel/options.js';
import { type Tool, type Toolkit, tool } from '../../tool/tool.js';
import { httpUrl } from '../exchange.js';
import { checkListed, count, KIT_OPTIONS, parseOptions, toolkit } from '../kit.js';
import type { SlackConnection, SlackToolsOptions } from '../options.js';
import { CHANNEL_ID, callSlack, loadSlack, postText, slackClient, slackToken } from './client.js';
import { messageText } from './message.js';

const SUBJECT = 'slackTools';
const OPTIONS = {
  ...KIT_OPTIONS,
  token: z.string().optional(),
  apiUrl: httpUrl.transform(String).optional(),
  channels: z.record(z.string(), z.string().regex(CHANNEL_ID, "expected a channel's id, like C0123456789")),
  post: z.union([z.boolean(), z.array(z.string())]).default(false),
};
const PAGE_MESSAGES = 200;
const MOST_PAGES = 5;
const timestamp = z.string().regex(/^\d+\.\d+$/);

interface Workspace {
  name: string;
  connection: SlackConnection;
  channels: Record<string, string>;
}

interface Page {
  channel: string;
  thread?: string;
  limit: number;
  cursor?: string;
}

/** `slack_read`, and with `post`, `slack_post`, in the channels that are listed. */
export function slackTools(given: SlackToolsOptions): Toolkit {
  const options = parseOptions(SUBJECT, given, OPTIONS);
  const { name = 'slack', apiUrl, channels, post } = options;
  const token = slackToken(SUBJECT, options);
  const names = Object.keys(channels);
  if (names.length === 0)
    throw misconfigured(SUBJECT, '"channels" is empty. Write it like { support: "C0123456789" }.');
  const writable = post === true ? names : post || [];
  checkListed(SUBJECT, 'post', writable, names);
  const workspace = { name, connection: { token, apiUrl }, channels };
  const tools = [readTool(workspace), ...(writable.length > 0 ? [postTool(workspace, writable)] : [])];
  const kit = toolkit(SUBJECT, options, tools, [token]);
  return {
    ...kit,
    checkInstalled: () => Promise.all([loadSlack(), kit.checkInstalled?.()]),
    async tools(context) {
      // A missing package must stop the turn, and not reach only the model as a tool's error.
      await loadSlack();
      return kit.tools(context);
    },
  };
}

function readTool({ name, connection, channels }: Workspace): Tool {
  return tool({
    name: `${name}_read`,
    description: "Read a Slack channel's latest messages, newest first, or a thread from its start.",
    input: z.object({
      channel: z.enum(Object.keys(channels)),
      thread: timestamp.optional().describe('The ts of the first message of a thread'),
      limit: count.max(PAGE_MESSAGES).default(30),
      cursor: z.string().optional().describe('From an earlier result, to read on'),
    }),
    effect: 'read',
    untrusted: true,
    async execute(args, { signal }) {
      const client = await slackClient(connection, signal);
      const { messages, cursor } = await readPage(client, { ...args, channel: String(channels[args.channel]) }, signal);
      return { messages: messages.map(({ key, ...shown }) => shown), cursor };
    },
  });
}

function postTool({ name, connection, channels }: Workspace, writable: string[]): Tool {
  return tool({
    name: `${name}_post`,
    description: 'Post a message in Slack. It cannot mention anyone.',
    input: z.object({
      channel: z.enum(writable),
      text: z.string().min(1).max(4000),
      thread: timestamp.optional().describe('The ts of the message to reply to'),
    }),
    effect: 'unsafe',
    async execute({ channel, text, thread }, { signal, idempotencyKey: key }) {
      const client = await slackClient(connection, signal);
      const post = { channel: String(channels[channel]), text, thread, key, formatted: true };
      return { channel, ts: await callSlack('unsafe', () => postText(client, post), signal) };
    },
    async reconcile({ channel, thread }, { signal, idempotencyKey }) {
      const client = await slackClient(connection, signal);
      const ts = await findPost(client, { channel: String(channels[channel]), thread }, idempotencyKey, signal);
      if (ts) return { done: true, result: { channel, ts } };
      // Not `done: false`: the request may still be on its way, and Slack would not know a second one for a repeat.
      throw new Error(`The message is not among the latest in "${channel}", so it was probably not posted.`);
    },
  });
}

async function findPost(
  client: WebClient,
  where: Omit<Page, 'limit'>,
  key: string,
  signal: AbortSignal,
): Promise<string | undefined> {
  let cursor: string | undefined;
  for (let pages = 0; pages < MOST_PAGES; pages++) {
    const page = await readPage(client, { ...where, limit: PAGE_MESSAGES, cursor }, signal);
    const found = page.messages.find((message) => message.key === key);
    if (found || !page.cursor) return found?.ts;
    cursor = page.cursor;
  }
  return undefined;
}

type Message = { ts?: string; user?: string; text?: string; replies?: number; key: unknown };

async function readPage(
  client: WebClient,
  page: Page,
  signal: AbortSignal,
): Promise<{ messages: Message[]; cursor?: string }> {
  const { thread, ...rest } = page;
  const request = { ...rest, include_all_metadata: true };
  const { conversations } = client;
  const read = (): Promise<ConversationsHistoryResponse | ConversationsRepliesResponse> =>
    thread ? conversations.replies({ ...request, ts: thread }) : conversations.history(request);
  const reply = await callSlack('read', read, signal);
  const messages = (reply.messages ?? []).map((message) => ({
    ts: message.ts,
    user: message.user ?? message.bot_id,
    text: messageText(message),
    replies: message.reply_count,
    key: isRecord(message.metadata?.event_payload) ? message.metadata.event_payload.key : undefined,
  }));
  return { messages, cursor: reply.response_metadata?.next_cursor || undefined };
}
