import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { type AuditEntry, type AuditFilter, workflow } from 'perdure';
import { expect, test } from 'vitest';
import { chainHash } from '../../src/kernel/ids.js';
import { project } from '../support/cli.js';
import { billing, echo, openServer } from '../support/server.js';
import { onEachStore, sqliteDb } from '../support/stores.js';

async function all(entries: AsyncIterable<AuditEntry>) {
  const found = [];
  for await (const entry of entries) found.push(entry);
  return found;
}

/** A child's charge that was edited and approved, a fork, and two actions of an operator. */
async function history(db: string) {
  const { support } = billing();
  const desk = workflow({ name: 'desk', uses: [support], run: (ctx, input) => ctx.run('go', support, input) });
  const opened = await openServer({ db, agents: [desk, echo] });
  const { runtime } = opened;
  await runtime.budgets.set('team', { usd: 5 }, { by: 'ops' });
  const session = await runtime.start(desk, 'charge', { id: 's', by: 'customer' });
  const [request] = (await session.settled()).requests;
  await session.answer(request.id, { decision: 'approve', args: { cents: 3 }, by: 'lead', reason: 'Discount' });
  await session.settled();
  await (await session.fork({ id: 'f', input: 'Hi', by: 'ops' })).settled();
  const sql = (text: string, ...parameters: (string | number)[]) =>
    runtime.core.store.database.all<{ seq: number; type: string; time: number; data: string }>(text, parameters);
  return { ...opened, audit: runtime.audit, sql };
}

const FORKED_AT = "(select seq from perdure.sessions where id = 's')";
const of = (id: string) => `uid = (select uid from perdure.sessions where id = '${id}')`;

onEachStore('the audit', (newDb) => {
  test('tells in order who did what, with which arguments, and who allowed it', async () => {
    const { audit, runtime, client } = await history(await newDb());
    const entries = await all(audit.entries());
    expect(entries.map(({ time }) => time)).toEqual(entries.map(({ time }) => time).sort((a, b) => a - b));
    // Two sessions' clocks may differ by a round trip to the store, so only the order within each is certain.
    const tree = await all(audit.entries({ session: 's' }));
    expect(tree.toSorted((a, b) => Number(b.sessionId === 's') - Number(a.sessionId === 's'))).toMatchObject([
      { kind: 'message', actor: 'customer', sessionId: 's', args: 'charge' },
      { kind: 'child', actor: 'desk' },
      { kind: 'request', actor: 'support', tool: 'charge', args: { cents: 5 }, outcome: 'approval' },
      { kind: 'answer', actor: 'lead', tool: 'charge', args: { cents: 3 }, outcome: 'approve', reason: 'Discount' },
      { kind: 'call', actor: 'support', tool: 'charge', args: { cents: 3 }, allowedBy: 'lead' },
      { kind: 'outcome', outcome: 'ok' },
    ]);
    const types = async (filter: AuditFilter) => (await all(audit.entries(filter))).map(({ type }) => type);
    expect(await types({ actor: 'lead' })).toEqual(['request.answered', 'tool.started', 'tool.completed']);
    expect(await types({ tool: 'charge', kind: 'call' })).toEqual(['tool.started']);
    expect((await types({ session: 'f' })).sort()).toEqual(['child.started', 'session.forked', 'turn.started']);
    const { time } = entries[4];
    const halves = [...(await all(audit.entries({ until: time }))), ...(await all(audit.entries({ since: time })))];
    expect(new Set(halves)).toEqual(new Set(entries));
    expect(await all(client().audit.entries())).toEqual(entries);
    await expect(all(client().audit.entries({ session: 'nope' }))).rejects.toMatchObject({ code: 'not_found' });
    expect(await all(runtime.tenant('other').audit.entries())).toEqual([]);
  });

  test("records each of an operator's actions in one chain, and no key itself", async () => {
    const db = await newDb();
    const { runtime, client, newKey, audit } = await history(db);
    const admin = client({ key: (await newKey('admin', 'default', 'root')).key });
    const made = await admin.keys.create({ role: 'viewer' });
    await admin.keys.revoke(made.id);
    await Promise.all(['a', 'b', 'c'].map((name) => admin.switches.off('tool', name)));
    await admin.remove('f');
    await admin.prune({ olderThan: { days: 1 }, dryRun: true });
    await admin.prune({ olderThan: { days: 1 } });
    await admin.import('{"messages":[{"role":"user","content":"Hi"}]}', { agent: 'support' });
    await project().perdure('tenants', 'set', 'default', '--rate', '50', '--by', 'root', '--db', db);
    const entries = await all(runtime.audit.entries({ kind: 'operator', actor: 'root' }));
    expect(entries.map(({ type }) => type)).toEqual([
      ...['key.created', 'key.revoked', 'switch.off', 'switch.off', 'switch.off'],
      ...['sessions.removed', 'sessions.pruned', 'sessions.imported', 'tenant.limited'],
    ]);
    expect(JSON.stringify(entries)).not.toContain(made.key);
    expect(await admin.audit.verify()).toEqual({ ...(await audit.verify()), ok: true, problems: [] });
  });

  test.each([
    ['an edited event', `update perdure.events set data = '{}' where ${of('s')} and seq = 2`, ['s', 'f'], 2],
    ['a changed time', `update perdure.events set time = 1 where ${of('s')} and seq = 1`, ['s', 'f'], 1],
    ['a removed event', `delete from perdure.events where ${of('s')} and seq = 3`, ['s', 'f'], 3],
    ["a fork's cut tail", `delete from perdure.events where ${of('f')} and seq > ${FORKED_AT} + 2`, ['f'], 3],
    ['a head moved back', `update perdure.sessions set seq = ${FORKED_AT} + 2 where id = 'f'`, ['f'], 2],
  ])('verify finds %s', async (_name, damage, ids, place) => {
    const { audit, sql, runtime } = await history(await newDb());
    // A place counts from the first event that the damaged session wrote itself.
    const seq = place + (ids[0] === 'f' ? (await runtime.session('s').state()).seq : 0);
    await sql(`${damage} returning seq`);
    expect(await audit.verify()).toMatchObject({
      ok: false,
      problems: ids.map((id) => ({ log: `session:${id}`, seq })),
    });
  });

  test('verify finds events that changed places, in a history that only a fork still holds', async () => {
    const { audit, sql, runtime } = await history(await newDb());
    const [{ uid }] = await runtime.core.catalog.sessions({ tenant: 'default', search: 's', limit: 1 });
    await runtime.remove('s');
    expect((await audit.verify()).ok).toBe(true);
    for (const [from, to] of [
      [2, 99],
      [3, 2],
      [99, 3],
    ])
      await sql('update perdure.events set seq = ? where uid = ? and seq = ? returning seq', to, uid, from);
    expect((await audit.verify()).problems).toMatchObject([{ log: 'session:f', seq: 2 }]);
  });

  test("verify finds an operator's last action removed, and with an anchor a chain made anew", async () => {
    const { audit, sql, runtime } = await history(await newDb());
    const { heads: anchors } = await audit.verify();
    await runtime.session('s').send('More');
    await runtime.session('s').settled();
    expect((await audit.verify({ anchors })).ok).toBe(true);
    await sql('delete from perdure.actions where seq = 2 returning seq');
    expect((await audit.verify()).problems).toMatchObject([{ log: 'operator:default', seq: 2 }]);

    const [first] = await sql("update perdure.actions set data = '{}' returning seq, type, time, data");
    for (const table of ['actions', 'action_heads'])
      await sql(`update perdure.${table} set seq = 1, hash = ? returning seq`, chainHash('', first));
    expect((await audit.verify()).ok).toBe(true);
    expect((await audit.verify({ anchors })).problems[0].problem).toContain('its tail is gone');
    await runtime.remove('f');
    const problems = (await audit.verify({ anchors })).problems.map(({ problem }) => problem);
    expect(problems).toEqual(
      expect.arrayContaining([expect.stringMatching(/rewritten/), expect.stringMatching(/is gone/)]),
    );
  });
});

test('text stays text in CSV, in JSON Lines and in a terminal', async () => {
  const db = sqliteDb();
  const { runtime, call } = await openServer({ db });
  const names = ['=1+1', ' @SUM(A1)', '-2', '\t+1', 'a "b",\r\nc', '\x1b[2J'];
  for (const by of names) await (await runtime.start(echo, -1, { by })).settled();
  const { perdure } = project({}, { PERDURE_DB: db });
  const [csv, json, plain] = await Promise.all([
    perdure('audit', '--csv'),
    perdure('audit', '--json'),
    perdure('audit'),
  ]);
  for (const cell of [`"'=1+1"`, `"' @SUM(A1)"`, `"'-2"`, `"'\t+1"`, `"a ""b"",\r\nc"`])
    expect(csv.stdout).toContain(`"turn.started",${cell},`);
  expect(csv.stdout.endsWith(`,"'-1"\r\n`)).toBe(true);
  expect((await call('GET', '/v1/audit?format=csv')).text).toBe(csv.stdout);
  expect(json.jsonLines().map(({ actor }) => actor)).toEqual(names);
  expect(plain.stdout.trimEnd().split('\n')).toHaveLength(names.length);
  expect(plain.stdout).not.toContain('\x1b');
});

test('perdure audit verify prints the heads, says what it cannot show, and fails on a break', async () => {
  const db = sqliteDb();
  const { sql } = await history(db);
  const { perdure, dir } = project({}, { PERDURE_DB: db });
  const [plain, json] = await Promise.all([perdure('audit', 'verify'), perdure('audit', 'verify', '--json')]);
  expect([plain.status, plain.stderr]).toEqual([0, expect.stringContaining('could also have rewritten')]);
  for (const { hash } of json.json().heads) expect(plain.stdout).toContain(hash);
  writeFileSync(join(dir, 'heads.json'), json.stdout);
  await sql("delete from perdure.sessions where id = 'f' returning seq");
  const { status, stdout } = await perdure('audit', 'verify', '--against', 'heads.json');
  expect([status, stdout]).toEqual([1, expect.stringContaining('BROKEN session:f')]);
});
