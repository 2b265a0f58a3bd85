import { agent, type RuntimeOptions, tool } from 'perdure';
import type { ServeOptions } from 'perdure/server';
import { scriptedModel } from 'perdure/testing';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { slackSettingsOf } from '../../src/features/notices/slack/settings.js';
import { whyNotFromSlack } from '../../src/features/notices/slack/signature.js';
import { sendJson } from '../support/loopback.js';
import { eventsOf, latch, openRuntime } from '../support/runtime.js';
import { openServer } from '../support/server.js';
import { clickBody, type Shown, signed, signingSecret, slackServer, token } from '../support/slack.js';
import { onEachStore, sqliteDb } from '../support/stores.js';

const PATH = '/v1/slack/interactions';
const people = {
  UALICE: { name: 'alice', role: 'operator' },
  UBOB: { name: 'bob', role: 'admin' },
  UVERA: { name: 'vera', role: 'viewer' },
  UOTTO: { name: 'otto', role: 'admin', tenant: 'other' },
} as const;

interface Setting {
  slack?: Awaited<ReturnType<typeof slackServer>>;
  options?: RuntimeOptions;
  serve?: ServeOptions;
  refund?: object;
}

/** A server whose agent asks to refund, with its input as the note. */
async function desk({ slack: given, options, serve, refund }: Setting = {}) {
  const slack = given ?? (await slackServer());
  const refunds: string[] = [];
  const refundTool = tool({
    name: 'refund',
    description: 'Refund.',
    input: z.object({ note: z.string() }),
    approval: true,
    execute: ({ note }) => refunds.push(note),
    ...refund,
  });
  const model = scriptedModel([({ input }) => ({ tool: 'refund', args: { note: input } }), 'Done']);
  const agents = [agent({ name: 'desk', model, tools: [refundTool] })];
  const settings = { agents, slack: { ...slack.connection, channel: 'C009', signingSecret, people }, ...options };
  const opened = await openServer(settings, serve);
  const post = (body: string, headers: Record<string, string> = signed(body)) =>
    opened.call('POST', PATH, body, headers);
  const click = (notice: Shown, label: string, user: string) => post(clickBody(notice, label, user));

  async function ask(note = 'Order 1', tenant = 'default') {
    const session = await opened.runtime.tenant(tenant).start('desk', note, { id: 's1' });
    return { session, notice: await slack.next('chat.postMessage') };
  }

  /** What the clicker is told in private. */
  async function refusal(notice: Shown, label: string, user: string) {
    expect((await click(notice, label, user)).status).toBe(200);
    const { fields } = await slack.next('chat.postEphemeral');
    expect(fields).toMatchObject({ channel: 'C009', user });
    return fields.text;
  }
  return { ...opened, slack, settings, refunds, post, click, ask, refusal };
}

onEachStore('a button in Slack', (newDb) => {
  test('approves as the mapped person, on a web tier with keys and a base path, and only once', async () => {
    const db = await newDb();
    const web = await desk({ options: { db, agents: [], worker: false }, serve: { basePath: '/agents' } });
    const { slack, click, refusal } = web;
    const { refunds, ask } = await desk({ slack, options: { db } });
    await web.newKey('admin');
    const { session, notice } = await ask();
    expect(notice.labels).toEqual(['Approve', 'Deny']);
    expect(notice.text).toMatch(/\{"note":"Order 1"\}.*perdure approve s1 r1/s);

    expect(await click(notice, 'Approve', 'UALICE')).toMatchObject({ status: 200, text: '' });
    const decided = await slack.next('chat.update');
    expect(decided).toMatchObject({ labels: [], fields: { ts: notice.fields.ts, parse: 'none' } });
    expect(decided.text).toMatch(/\{"note":"Order 1"\}\nApproved by alice\.$/);
    await session.settled();

    expect(await refusal(notice, 'Approve', 'UALICE')).toContain('has already been answered');
    expect(await refusal(notice, 'Deny', 'UBOB')).toContain('has already been answered');
    expect((await slack.next('chat.update')).text).toBe(decided.text);
    expect(refunds).toEqual(['Order 1']);
    expect(await eventsOf(session, 'request.answered')).toMatchObject([{ data: { decision: 'approve', by: 'alice' } }]);
  });
});

test('two approvals take two people, whether they use Slack or a key, and changed facts are shown anew', async () => {
  let balance = 5;
  const refund = { approvals: 2, recheck: () => ({ balance }) };
  const { ask, click, refusal, slack, refunds, newKey } = await desk({ refund });
  const { session, notice: first } = await ask();
  expect(first.text).toContain('Facts: {"balance":5}\nIt needs the approval of 2 different people.');
  await click(first, 'Approve', 'UALICE');
  expect((await slack.next('chat.update')).text).toMatch(
    /Approved by alice \(1 of 2\)\. It still needs another person/,
  );

  const second = await slack.next('chat.postMessage');
  expect(await refusal(second, 'Approve', 'UALICE')).toMatch(/alice.*already/);
  const alice = await newKey('operator', 'default', 'alice');
  expect((await alice.call('POST', '/v1/sessions/s1/requests/r2', { decision: 'approve' })).text).toMatch(
    /alice.*already/,
  );
  balance = 0;
  await click(second, 'Approve', 'UBOB');
  expect((await slack.next('chat.update')).text).toMatch(/Approved by bob \(2 of 2\)\.$/);

  const third = await slack.next('chat.postMessage');
  expect(third.text).toMatch(/facts have changed.*Facts: \{"balance":0\}/s);
  await click(third, 'Approve', 'UBOB');
  const fourth = await slack.next('chat.postMessage');
  expect(refunds).toEqual([]);
  await click(fourth, 'Approve', 'UALICE');
  await session.settled();
  expect(refunds).toEqual(['Order 1']);
});

test('a denial is acknowledged without waiting for Slack, even from afar on a server without keys', async () => {
  const acknowledged = latch();
  const { ask, post, call, slack, refunds } = await desk({ slack: await slackServer(undefined, acknowledged.opened) });
  const { session, notice } = await ask();
  const body = clickBody(notice, 'Deny', 'UBOB');
  const afar = { 'x-forwarded-for': '203.0.113.9' };
  expect((await post(body, { ...signed(body), ...afar })).status).toBe(200);
  acknowledged.open();
  expect((await slack.next('chat.update')).text).toMatch(/Denied by bob\.$/);
  expect(await session.settled()).toMatchObject({ output: 'Done' });
  expect(refunds).toEqual([]);
  expect((await call('GET', '/v1/requests', undefined, afar)).status).toBe(403);
});

test('a stranger, a viewer and the admin of another tenant are refused in private, and nothing changes', async () => {
  const { ask, refusal, slack, click } = await desk();
  const { session, notice } = await ask();
  expect(await refusal(notice, 'Approve', 'UNOBODY')).toMatch(/UNOBODY.*PERDURE_SLACK_PEOPLE/);
  expect(await refusal(notice, 'Deny', 'UVERA')).toContain('needs the role operator, and yours is viewer');
  expect(await refusal(notice, 'Approve', 'UOTTO')).toContain('Your tenant, "other", has no such request');
  expect(await session.settled()).toMatchObject({ requests: [{ id: 'r1' }] });
  expect(slack.unread['chat.update']).toEqual([]);

  const theirs = await ask('Order 2', 'other');
  expect(await refusal(theirs.notice, 'Approve', 'UBOB')).toContain('has no such request');
  await click(theirs.notice, 'Approve', 'UOTTO');
  expect((await slack.next('chat.update')).text).toContain('Approved by otto.');
});

test('a post that Slack did not sign just now is refused, and one that is no click changes nothing', async () => {
  const { ask, post, logLines } = await desk();
  const { session, notice } = await ask();
  const body = clickBody(notice, 'Approve', 'UALICE');
  for (const headers of [
    {},
    signed(body, { secret: 'another-secret' }),
    signed(clickBody(notice, 'Approve', 'UVERA')),
    signed(body, { ageSeconds: 310 }),
    signed(body, { ageSeconds: -310 }),
    { ...signed(body), 'x-slack-signature': 'v0=é' },
  ])
    expect((await post(body, headers)).status).toBe(401);
  expect((await post(`ssl_check=1&${body}`, {})).status).toBe(200);
  expect((await post('payload={"type":"view_closed"}')).status).toBe(200);
  expect((await post('payload={')).status).toBe(400);
  expect(await session.settled()).toMatchObject({ requests: [{ id: 'r1' }] });
  expect(logLines.join()).not.toContain(signingSecret);
});

test("the signature is the one in Slack's own example", () => {
  const body =
    'token=xyzz0WbapA4vBCDEFasx0q6G&team_id=T1DC2JH3J&team_domain=testteamnow&channel_id=G8PSS9T3V&channel_name=foobar&user_id=U2CERLKJA&user_name=roadrunner&command=%2Fwebhook-collect&text=&response_url=https%3A%2F%2Fhooks.slack.com%2Fcommands%2FT1DC2JH3J%2F397700885554%2F96rGlfmibIGlgcZRskXaIFfN&trigger_id=398738663015.47445629121.803a0bc887a14d10d2c447fce8b6703c';
  const headers = new Headers({
    'x-slack-request-timestamp': '1531420618',
    'x-slack-signature': 'v0=a2114d57b48eac39b9ad189dd8316235a7b4a8d21a10bd27519666489c69b503',
  });
  expect(whyNotFromSlack('8f742231b10e8888abcd99yyyzzz85a5', headers, body, 1_531_420_618_000)).toBeUndefined();
});

test('a button of a removed session does not answer a new one that has the same ids', async () => {
  const { ask, refusal, call } = await desk();
  const old = await ask();
  await old.session.settled();
  expect((await call('DELETE', '/v1/sessions/s1?force=true')).status).toBe(200);
  const { session, notice } = await ask();
  expect(await refusal(old.notice, 'Approve', 'UALICE')).toContain('has no such request');
  // In a store that was restored from a backup, the internal id is the same too.
  const [root, id] = notice.buttons[0].value.split(' ');
  const value = `${root} ${id} ${old.notice.buttons[0].value.split(' ')[2]}`;
  const restored = { ...notice, buttons: [{ ...notice.buttons[0], value }] };
  expect(await refusal(restored, 'Approve', 'UALICE')).toContain('has no such request');
  expect(await session.settled()).toMatchObject({ requests: [{ id: 'r1' }] });
});

test('a click on a request that was answered elsewhere shows who answered it', async () => {
  const { ask, refusal, slack } = await desk();
  const { session, notice } = await ask();
  await session.answer('r1', { decision: 'deny', by: '<!channel>' });
  await session.settled();
  expect(await refusal(notice, 'Approve', 'UALICE')).toContain('has already been answered');
  const { labels, text, fields } = await slack.next('chat.update');
  expect([labels, text]).toEqual([[], expect.stringContaining('Denied by &lt;!channel&gt;.')]);
  expect(fields.text).not.toContain('<');
});

test("a user's text stays text, and hides nothing", async () => {
  const { ask } = await desk();
  const { notice } = await ask(`<!channel> *a* :x: \u202e1 ${signingSecret}`);
  expect(notice.text).toContain('"&lt;!channel&gt; *a* :x: \\u202e1 [redacted]"');
  expect(notice.blocks[1]).toMatchObject({ text: { type: 'plain_text', emoji: false } });
  expect(notice.fields).toMatchObject({ mrkdwn: 'false', parse: 'none', link_names: 'false' });
});

test('arguments that were cut can be denied in Slack, but not approved', async () => {
  const { ask, post, slack, click } = await desk();
  // Short enough as it is typed, but too long for a section once it is escaped.
  const { notice } = await ask('&'.repeat(700));
  expect(notice.labels).toEqual(['Deny']);
  expect(notice.text).toMatch(/&amp;… \(cut: read all of it before you answer\).*perdure approve s1 r1/s);
  await post(clickBody(notice, 'Deny', 'UALICE').replaceAll('perdure.deny', 'perdure.approve'));
  expect((await slack.next('chat.postEphemeral')).text).toContain('too long to show');
  await click(notice, 'Deny', 'UALICE');
  expect((await slack.next('chat.update')).text).toContain('Denied by alice.');
});

test('facts that were cut leave no Approve button either', async () => {
  const { ask } = await desk({ refund: { recheck: () => 'a'.repeat(3000) } });
  expect((await ask()).notice.labels).toEqual(['Deny']);
});

test('a tenant with no one to click gets no buttons, and nor does a notice whose blocks Slack refuses', async () => {
  const slack = await slackServer((response, { blocks }) => {
    if (blocks) sendJson(response, { ok: false, error: 'msg_blocks_too_long' });
    return !blocks;
  });
  const { ask } = await desk({ slack });
  expect((await ask('Order 1', 'third')).notice.blocks).toEqual([]);
  await ask();
  expect(await slack.next('chat.postMessage')).toMatchObject({
    blocks: [],
    text: expect.stringContaining('approve s1'),
  });
});

test('an answer stands though its message cannot be updated, and the operator hears of it', async () => {
  const reported = latch<unknown>();
  const { ask, click, refunds } = await desk({ options: { onError: reported.open } });
  const { session, notice } = await ask();
  await click({ ...notice, fields: { ...notice.fields, ts: '9.000100' } }, 'Approve', 'UALICE');
  expect(String(await reported.opened)).toContain('message_not_found');
  await session.settled();
  expect(refunds).toEqual(['Order 1']);
});

test('a server without the signing secret takes no click, and says what to set', async () => {
  const { call } = await openServer();
  const { status, body } = await call('POST', PATH, 'payload={}', signed('payload={}', { secret: '' }));
  expect([status, body.detail]).toEqual([404, expect.stringContaining('SLACK_SIGNING_SECRET')]);
});

test('the environment can set up the buttons, and a mistake in it is named', async () => {
  const env = { PERDURE_SLACK_CHANNEL: 'C009', SLACK_SIGNING_SECRET: ` ${signingSecret}\n` };
  const withPeople = (text: string, rest: object = env) =>
    slackSettingsOf({ channel: 'C009', token }, { ...rest, PERDURE_SLACK_PEOPLE: text });
  expect(withPeople('U01=alice@example.com/operator,\n W02=idp:bob/admin/acme')).toMatchObject({
    signingSecret,
    people: new Map([
      ['U01', { name: 'alice@example.com', role: 'operator', tenant: 'default' }],
      ['W02', { name: 'idp:bob', role: 'admin', tenant: 'acme' }],
    ]),
  });
  expect(withPeople('')?.people.size).toBe(0);
  expect(() => withPeople('U01=alice')).toThrow(/U0123456789=alice\/operator/);
  expect(() => withPeople('U01=alice/boss')).toThrow(/viewer, operator, admin/);
  expect(() => withPeople('@alice=alice/admin')).toThrow(/member id/);
  expect(() => withPeople('U01=alice/viewer U01=alice/admin')).toThrow(/U01 twice/);
  expect(() => withPeople('U01=alice/admin', {})).toThrow(/SLACK_SIGNING_SECRET/);
  const misspelt = { U01: { name: 'alice', role: 'admin', tennant: 'acme' } } as const;
  const slack = { channel: 'C009', token, signingSecret, people: misspelt };
  await expect(openRuntime({ db: sqliteDb(), slack })).rejects.toThrow(/"tennant"/);
});
