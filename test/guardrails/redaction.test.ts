import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { agent, askPerson, PerdureError, workflow } from 'perdure';
import { scriptedModel } from 'perdure/testing';
import { expect, test } from 'vitest';
import { userMessage } from '../../src/agent/input.js';
import { DETECTORS } from '../../src/tool/detectors.js';
import { STAGES } from '../../src/tool/reach.js';
import { redact } from '../../src/tool/redact.js';
import { eventsOf, openRuntime } from '../support/runtime.js';
import { onEachStore, sqliteDb } from '../support/stores.js';
import { calling, run, spy } from './rig.js';

const ALL = [{ on: STAGES, kinds: Object.keys(DETECTORS) }];
const clean = (value: Parameters<typeof redact>[1]) => redact(ALL, value, 'input');
/** The database's file with its write-ahead log. */
const bytesOf = (db: string) =>
  readdirSync(dirname(db))
    .map((file) => readFileSync(join(dirname(db), file), 'latin1'))
    .join();

test.each([
  ['Mail zoë.a+b@example.co.uk.', 'Mail [redacted:email].'],
  ['请通知mei@example.org然后退款', '请通知[redacted:email]然后退款'],
  ['发到123456@qq.com和li@example.org.谢谢', '发到[redacted:email]和[redacted:email].谢谢'],
  ['メールはken@example.jpまで、ユーザーken@example.jpへ', 'メールは[redacted:email]まで、ユーザー[redacted:email]へ'],
  ['ส่งที่som@example.co.thด้วย min@example.kr로', 'ส่งที่[redacted:email]ด้วย [redacted:email]로'],
  ['邮箱：张伟@例子.中国然后，mei@邮件.example.org好', '邮箱：[redacted:email]然后，[redacted:email]好'],
  ['иван@пример.рф संपर्क@डाटामेल.भारत li伟@例子.广告', '[redacted:email] [redacted:email] [redacted:email]'],
  ['用户@例子.广告，mei@公司.内部网络，张伟@例子.网店然后', '[redacted:email]，[redacted:email]，[redacted:email]然后'],
  ['ＮＯ4111111111111111 ＩＤ123-45-6789', 'ＮＯ[redacted:card] ＩＤ[redacted:ssn]'],
  [`ＫＥＹsk-${'a'.repeat(24)}`, 'ＫＥＹ[redacted:secret]'],
  ['邮箱ｍｅｉ＠example．org好', '邮箱[redacted:email]好'],
  ['カード４１１１　１１１１　１１１１　１１１１です　１２', 'カード[redacted:card]です　１２'],
  ['见https://example.com:8080，或mei@example.org', '见https://example.com:8080，或[redacted:email]'],
  [
    '用password=hunter22登录，password="hunter22密码"',
    '用password=[redacted:secret]登录，password="[redacted:secret]"',
  ],
  ['卡4111111111111111电话+8613800138000从192.0.2.17来', '卡[redacted:card]电话[redacted:phone]从[redacted:ip]来'],
  ['4111 1111 1111 1111 12/29', '[redacted:card] 12/29'],
  ['order 2024 4111-1111-1111-1111', 'order 2024 [redacted:card]'],
  ['378282246310005', '[redacted:card]'],
  ['GB82 WEST 1234 5698 7654 32 EUR', '[redacted:iban] EUR'],
  ['DE89370400440532013000', '[redacted:iban]'],
  ['SSN 078-05-1120', 'SSN [redacted:ssn]'],
  ['+44 20 7946 0958 or (415) 555-0132', '[redacted:phone] or [redacted:phone]'],
  ['from 192.0.2.17.', 'from [redacted:ip].'],
  [`key sk-proj-${'a1'.repeat(12)}`, 'key [redacted:secret]'],
  [`Authorization: Bearer ${'Zm9v'.repeat(6)}`, 'Authorization: Bearer [redacted:secret]'],
  ['postgres://app:hunter22@localhost/x', 'postgres://app:[redacted:secret]@localhost/x'],
  ['DB_PASSWORD=hunter22 {"apiKey": "abcdef"}', 'DB_PASSWORD=[redacted:secret] {"apiKey": "[redacted:secret]"}'],
  ['a -----BEGIN RSA PRIVATE KEY-----\nAAAA\n-----END RSA PRIVATE KEY----- b', 'a [redacted:secret] b'],
])('%s is redacted, and only once', (text, expected) => {
  expect(clean(text)).toBe(expected);
  expect(clean(expected)).toBe(expected);
});

test.each([
  '4111 1111 1111 1112',
  'GB82 WEST 1234 5698 7654 33',
  'at 1735111111117 on 2026-12-25, 0.4111111111111111',
  '请不要退款先问一下@张三.然后再说',
  '明日は会議@東京.資料を送ってください',
  'npm i zod@4.6.7, version 1.2.3.4.5',
  'task-management-for-everyone-today',
  'Basic responsibilities-of-staff',
])('%s is left alone', (text) => expect(clean(text)).toBe(text));

test('numbers, names and secret fields are redacted, but not the bytes of a file', () => {
  const file = { type: 'file', data: '+4111111111111111/' };
  expect(clean([{ n: 4111111111111111, m: 7, 'a@example.com': 1, 'b@example.com': 2, password: 'x' }, file])).toEqual([
    { n: '[redacted:card]', m: 7, '[redacted:email]': 1, '[redacted:email] 4': 2, password: '[redacted:secret]' },
    file,
  ]);
});

test('the text of a text file is redacted, however it is given', () => {
  const words = 'Ask ann@example.com';
  for (const data of [words, Buffer.from(words).toString('base64'), `data:,${encodeURIComponent(words)}`]) {
    const input = clean([{ type: 'file', mediaType: 'text/plain', data }]);
    expect(userMessage(input).content).toEqual([{ type: 'text', text: '<file>\nAsk [redacted:email]\n</file>' }]);
  }
});

// In quadratic time, any one of these would outlast the test.
test('long runs that nearly match come through', () => {
  for (const unit of ['a', 'a.', 'a@', '4', 'eyJ', 'sk', '+1', '://a', 'AB12', ' ', '语', 'a语', '语@']) {
    const text = unit.repeat(400_000 / unit.length);
    expect(clean(text) === text, unit).toBe(true);
  }
});

test('nothing that is redacted reaches the file, even from a process without the agent', async () => {
  const db = sqliteDb();
  const mail = (name: string) => `${name}@leak.example`;
  const tools = [
    spy('big', {
      execute: (_args, { memo }) => {
        memo.set('m', mail('memo'));
        return `${mail('result')} ${'x '.repeat(200_000)}`;
      },
    }),
    spy('fails', { execute: () => Promise.reject(new Error(mail('error'))) }),
    spy('cut', {
      execute: () => Promise.reject(new PerdureError('outcome_unknown', mail('cut'))),
      reconcile: () => Promise.reject(new Error(mail('reconcile'))),
    }),
    spy('approved', { approval: true }),
    askPerson(),
  ];
  const calls = tools.map(({ name }) => ({ tool: name, args: { question: mail('args') } }));
  const { runtime, session, state } = await run(
    ({ step }) => (step === 0 ? { text: mail('aside'), calls } : `Done, ${mail('output')} EMP-12345`),
    { tools, resultChars: 100, guardrails: [{ redact: true, patterns: { staff: 'EMP-\\d{5}' } }] },
    { db, input: `Hello-there ${mail('input')}` },
  );
  const other = await openRuntime({ db, worker: false });
  const outside = other.session(session.id);
  const answers = {
    approval: { decision: 'approve', args: { to: mail('edit') }, reason: mail('reason') },
    in_doubt: { decision: 'done', result: mail('done') },
    question: { decision: 'reply', value: mail('reply') },
    budget: { decision: 'deny' },
  } as const;
  expect(state.requests).toHaveLength(3);
  for (const { id, kind } of state.requests) await outside.answer(id, answers[kind]);
  await outside.send(`${mail('sent')} EMP-12345`);
  await outside.signal('topic', mail('signal'));
  expect((await session.settled()).output).toBe('Done, [redacted:email] [redacted:staff]');
  await runtime.session((await outside.fork({ input: mail('fork') })).id).settled();

  expect(bytesOf(db)).toContain('Hello-there');
  expect(bytesOf(db).match(/\w+@leak\.example|EMP-12345/g)).toBeNull();
  expect(await runtime.core.store.database.all('select seq from perdure.snapshots', [])).not.toEqual([]);
});

test("a child's own redaction covers its input, and answers that come through its parent", async () => {
  const db = sqliteDb();
  const model = scriptedModel(calling(['ask_person', { question: '?' }]));
  const child = agent({ name: 'child', model, tools: [askPerson()], guardrails: [{ redact: ['email'] }] });
  const parent = workflow({ name: 'parent', uses: [child], run: (ctx) => ctx.run('c', child, 'in@leak.example') });
  const session = await (await openRuntime({ db, agents: [parent] })).start(parent);
  const [request] = (await session.settled()).requests;
  const outside = (await openRuntime({ db, worker: false })).session(session.id);
  await outside.answer(request?.id ?? '', { decision: 'reply', value: 'reply@leak.example' });
  expect((await session.settled()).output).toBe('[redacted:email]');
  expect(bytesOf(db)).not.toContain('leak.example');
});

onEachStore("the runtime's redaction", (newDb) => {
  test('binds every agent, and is logged without what it found', async () => {
    const agents = [agent({ name: 'a', model: scriptedModel(({ input }) => input) })];
    const runtime = await openRuntime({ db: await newDb(), agents, guardrails: [{ redact: ['card'], on: 'input' }] });
    const session = await runtime.start('a', '4111111111111111 a@example.com');
    expect((await session.settled()).output).toBe('[redacted:card] a@example.com');
    const events = await eventsOf(session);
    expect(JSON.stringify(events)).not.toContain('4111111111111111');
    expect(events.filter(({ type }) => type === 'guardrail.completed')).toMatchObject([
      { data: { guardrail: 'redact', action: 'rewrite', reason: 'Redacted: card.' } },
    ]);
  });
});
