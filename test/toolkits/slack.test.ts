import type { ServerResponse } from 'node:http';
import { slackTools } from 'perdure/toolkits';
import { expect, test } from 'vitest';
import { heldRefund } from '../deploys/stories.js';
import { loopback, sendJson } from '../support/loopback.js';
import { eventsOf, latch } from '../support/runtime.js';
import { type Fields, slackServer, token } from '../support/slack.js';
import { call, callInSession, effectsOf } from './calls.js';

const channels = { support: 'C001', board: 'C002' };

async function slack(onPost?: Parameters<typeof slackServer>[0]) {
  const opened = await slackServer(onPost);
  return { ...opened, kit: slackTools({ ...opened.connection, channels, post: ['support'] }) };
}

const failWith = (status: number) => (response: ServerResponse) => {
  response.writeHead(status, { 'retry-after': '70' }).end();
  return false;
};

test('a post cannot mention anyone, and reads back as it was written', async () => {
  const { kit, posts, server } = await slack();
  const text = '<!channel> @here <@U2> &lt;';
  expect(await call(kit, 'slack_post', { channel: 'support', text })).toEqual({ channel: 'support', ts: '1.000100' });
  expect(posts).toMatchObject([
    {
      channel: 'C001',
      text: '&lt;!channel&gt; @here &lt;@U2&gt; &amp;lt;',
      parse: 'none',
      link_names: 'false',
      unfurl_links: 'false',
    },
  ]);
  expect(await call(kit, 'slack_read', { channel: 'support', thread: '1.000100' })).toEqual({
    messages: [{ ts: '1.000100', user: 'U1', text }],
  });
  expect(server.seen[1]).toMatchObject({ url: '/conversations.replies', body: expect.stringContaining('ts=1.000100') });
});

test('only the channels that are listed can be read, or posted to', async () => {
  const { kit, server, connection } = await slack();
  await expect(call(kit, 'slack_post', { channel: 'board', text: 'Hi' })).rejects.toThrow(/channel/);
  await expect(call(kit, 'slack_read', { channel: 'C003' })).rejects.toThrow(/channel/);
  expect(server.seen).toEqual([]);
  expect(await effectsOf(kit)).toEqual({ slack_read: 'read', slack_post: 'unsafe' });
  expect(await effectsOf(slackTools({ ...connection, channels }))).toEqual({ slack_read: 'read' });
  expect(() => slackTools({ ...connection, channels: { support: '#support' } })).toThrow(/like C0123456789/);
});

test('a post whose reply is lost is found by its metadata, and not sent again', async () => {
  const { kit, posts } = await slack((response) => Boolean(response.destroy()));
  const { state, session } = await callInSession(kit, 'slack_post', { channel: 'support', text: 'Hi' });
  expect(state.output).toBe('{"channel":"support","ts":"1.000100"}');
  expect(posts).toHaveLength(1);
  expect(JSON.stringify(await eventsOf(session))).not.toContain(token);
});

test('a post that is cut off and cannot be found is left to a person', async () => {
  const { kit, posts } = await slack(failWith(500));
  const { state } = await callInSession(kit, 'slack_post', { channel: 'support', text: 'Hi' });
  expect(state.requests).toMatchObject([{ kind: 'in_doubt', message: expect.stringContaining('probably not posted') }]);
  expect(posts).toHaveLength(1);
});

test('a refusal, a long rate limit and a closed port are plain failures, tried once', async () => {
  const { kit, posts, connection, server } = await slack(failWith(429));
  const failure = (from = kit) => call(from, 'slack_post', { channel: 'support', text: 'Hi' }).catch((error) => error);
  const errors = [
    await failure(),
    await failure(slackTools({ ...connection, token: 'xoxb-wrong', channels, post: true })),
  ];
  const closed = await loopback();
  closed.close();
  errors.push(await failure(slackTools({ token, apiUrl: closed.url, channels, post: true })));
  expect(errors.join('\n')).toMatch(/again in 70 s.\n.*invalid_auth.*\n.*ECONNREFUSED/);
  expect(errors.map(({ code }) => code)).toEqual([undefined, undefined, undefined]);
  expect([posts.length, server.seen.length]).toEqual([1, 2]);
});

test('a short rate limit is waited out, for a post and for a read', async () => {
  const server = await loopback((_, response) => {
    if (server.seen.length % 2 === 1) return response.writeHead(429, { 'retry-after': '0' }).end();
    return sendJson(response, { ok: true, ts: '1.1', messages: [] });
  });
  const kit = slackTools({ token, apiUrl: server.url, channels, post: true });
  expect(await call(kit, 'slack_post', { channel: 'support', text: 'Hi' })).toEqual({ channel: 'support', ts: '1.1' });
  expect(await call(kit, 'slack_read', { channel: 'support' })).toEqual({ messages: [] });
  expect(server.seen).toHaveLength(4);
});

test('a rate limit that names no wait does not put a post in doubt', async () => {
  const { kit } = await slack((response) => !response.writeHead(429).end());
  const error = await call(kit, 'slack_post', { channel: 'support', text: 'Hi' }).catch((thrown) => thrown);
  expect([error.message, error.code]).toEqual(["Slack's rate limit was reached.", undefined]);
});

test('a call that is stopped drops its connection', async () => {
  const stop = new AbortController();
  const dropped = latch<void>();
  const server = await loopback((_, response) => {
    response.on('close', () => dropped.open());
    stop.abort();
  });
  const kit = slackTools({ token, apiUrl: server.url, channels });
  await expect(call(kit, 'slack_read', { channel: 'support' }, stop.signal)).rejects.toThrow(/canceled|aborted/);
  await dropped.opened;
});

const plain = (text: string) => ({ type: 'plain_text', text });
const run = (text: string) => ({ type: 'text', text });
const section = (...elements: object[]) => ({ type: 'rich_text_section', elements });
const rich = (...elements: object[]) => ({ type: 'rich_text', elements });

test.for<[string, object, string[]]>([
  [
    'attachments',
    {
      text: '',
      attachments: [
        { fallback: 'Alert', title: 'CPU &gt; 90%', title_link: 'https://a.test', text: 'On db-1' },
        { fields: [{ title: 'Level', value: 'High' }], blocks: [{ type: 'header', text: plain('Runbook') }] },
        { fallback: 'A graph', image_url: 'https://a.test/graph.png' },
      ],
    },
    [
      '[Attachment]',
      '<https://a.test|CPU > 90%>',
      'On db-1',
      '[Attachment]',
      'Level: High',
      'Runbook',
      '[Attachment]',
      'A graph',
    ],
  ],
  [
    'blocks beside a summary',
    {
      text: 'Deploy failed',
      blocks: [
        { type: 'header', text: plain('Deploy failed') },
        { type: 'section', text: { type: 'mrkdwn', text: '*api* &amp; web' }, fields: [plain('Step 3')] },
        { type: 'divider' },
        { type: 'table', rows: [[{ type: 'raw_text', text: 'Tries' }, rich(section(run('2')))]] },
        { type: 'context', elements: [{ type: 'image', alt_text: 'Logo', image_url: 'https://a.test/l.png' }] },
        { type: 'actions', elements: [{ type: 'button', text: plain('Logs'), url: 'https://a.test', value: 'id-1' }] },
        rich(section(run('Ask '), { type: 'user', user_id: 'U2' }), {
          type: 'rich_text_list',
          elements: [section(run('Now'))],
        }),
      ],
    },
    [
      'Deploy failed',
      '*api* & web',
      'Step 3',
      'Tries | 2',
      '[Image: Logo]',
      '[Button: <https://a.test|Logs>]',
      'Ask <@U2>',
      '- Now',
    ],
  ],
  [
    'both text and rich text, as a person types it',
    {
      text: '*Hi* <@U2>, a &lt; b\n• one',
      blocks: [
        rich(section(run('Hi'), run(' '), { type: 'user', user_id: 'U2' }, run(', a < b\n')), {
          type: 'rich_text_list',
          elements: [section(run('one'))],
        }),
      ],
    },
    ['*Hi* <@U2>, a < b', '• one'],
  ],
  [
    'files',
    {
      text: '',
      files: [
        { name: 'a.log', title: 'a.log', mimetype: 'text/plain', preview: 'Line 1', lines_more: 9 },
        { title: 'Invoice', permalink: 'https://a.test/f', plain_text: 'Please pay' },
        { id: 'F1', mode: 'tombstone' },
      ],
    },
    [
      '[File: a.log, text/plain]',
      'Line 1',
      '[The file goes on.]',
      '[File: Invoice, https://a.test/f]',
      'Please pay',
      '[File: not available]',
    ],
  ],
])('a message whose content is in %s is read whole, and once', async ([, message, lines]) => {
  const { kit, messages } = await slack();
  messages.push({ ts: '1.1', bot_id: 'B1', ...message });
  expect(await call(kit, 'slack_read', { channel: 'support' })).toEqual({
    messages: [{ ts: '1.1', user: 'B1', text: lines.join('\n') }],
  });
});

test('an approval is announced in Slack, with its arguments as text and the command that answers it', async () => {
  const posted = latch<Fields>();
  const { connection } = await slack((_, fields) => {
    posted.open(fields);
    return true;
  });
  const kit = slackTools({ ...connection, channels, post: true, approval: 'writes' });
  const args = { channel: 'support', text: '<!here>' };
  const { state } = await callInSession(kit, 'slack_post', args, { slack: { ...connection, channel: 'C009' } });
  const notice = await posted.opened;
  expect(notice).toMatchObject({ channel: 'C009', mrkdwn: 'false' });
  expect(notice.blocks).toBeUndefined();
  expect(notice.text).toContain('"text":"&lt;!here&gt;"');
  expect(notice.text).toContain(`perdure approve s1 ${state.requests[0].id}`);
});

test('a hold for changed code is announced in Slack, with its three choices and their risk', async () => {
  const posted = latch<Fields>();
  const { connection } = await slack((_, fields) => {
    posted.open(fields);
    return true;
  });
  const { request } = await heldRefund({ slack: { ...connection, channel: 'C009' } });
  const { text } = await posted.opened;
  expect(text).toMatch(/^Session held is held because its code changed: .*"charge"/);
  expect(text).toContain(`may repeat an effect: perdure approve held ${request.id}`);
  expect(text).toContain(`perdure answer held ${request.id} --decision retry`);
  expect(text).toContain(`perdure deny held ${request.id}`);
});
