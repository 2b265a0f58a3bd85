import { agent } from 'perdure';
import { scriptedModel } from 'perdure/testing';
import { beforeEach, describe, expect, test, vi } from 'vitest';
import { withTenant } from '../../src/cli/open.js';
import { copyStore } from '../../src/store/copy/copy.js';
import { addressOf, unheeded } from '../../src/store/postgres/url.js';
import { needPostgres, postgresDb } from '../support/postgres.js';
import { query } from '../support/postgres-server.js';
import { openRuntime } from '../support/runtime.js';

const withQuery = (db, parameters) => `${db}${db.includes('?') ? '&' : '?'}${parameters}`;
const warningsOf = (parameters, use = 'store') => unheeded(addressOf(`postgres://me@db/app?${parameters}`), use);

describe('a parameter of the URL', () => {
  test.for([
    ['schema=staging', /"schema" is ignored.*schema "perdure".*perdure_schema=NAME/],
    ['currentSchema=staging&perdure_schema=other', /"currentSchema" is ignored.*schema "other"/],
    ['options=-csearch_path%3Dstaging', /search_path does not move the store/],
    ['channel_binding=require', /"channel_binding" is ignored.*verify-full/],
    ['target_session_attrs=read-write', /"target_session_attrs" is ignored/],
    ['sslpassword=sesame', /"sslpassword" is ignored\.$/],
  ])('%s gets a warning', ([parameters, warning]) => {
    expect(warningsOf(parameters)).toEqual([expect.stringMatching(warning)]);
  });

  test('that works, or asks for nothing, gets none', () => {
    const parameters =
      'sslmode=require&pool_size=2&application_name=a&channel_binding=prefer&schema=a&perdure_schema=a';
    expect(warningsOf(parameters)).toEqual([]);
  });

  test('that names a schema tells the SQL toolkit what to use', () => {
    for (const name of ['schema', 'perdure_schema'])
      expect(warningsOf(`${name}=shop`, 'queries')).toEqual([expect.stringContaining('options=-csearch_path=NAME')]);
  });

  test.for(['', 'Staging', 'a-b', 'a"; drop', 'pg_x', 'a'.repeat(51)])('perdure_schema=%s is refused', (name) => {
    expect(() => addressOf(`postgres://me@db/app?perdure_schema=${encodeURIComponent(name)}`)).toThrow(
      /perdure_schema must/,
    );
  });
});

describe('stores in one database', () => {
  beforeEach(needPostgres);
  const agents = [agent({ name: 'echo', model: scriptedModel(["perdure.sessions in schema perdure, 'perdure'"]) })];
  const schemasOf = async (db) =>
    (await query(db, "select schemaname from pg_tables where tablename = 'sessions' order by 1")).map(
      ({ schemaname }) => schemaname,
    );

  test('one under ?schema= opens where it was, with one warning', async () => {
    const db = await postgresDb();
    const warn = vi.spyOn(process, 'emitWarning').mockImplementation(() => {});
    await (await (await openRuntime({ db, agents })).start('echo', 'Hi.', { id: 'old' })).settled();
    await openRuntime({ db: withQuery(db, 'schema=staging') });
    const runtime = await openRuntime({ db: withQuery(db, 'schema=staging') });
    expect(await runtime.session('old').state()).toMatchObject({ status: 'completed' });
    expect(warn.mock.calls).toEqual([[expect.stringContaining('perdure_schema=NAME')]]);
  });

  test('a command that only reads makes no store in a mistyped schema', async () => {
    const db = await postgresDb();
    await openRuntime({ db: withQuery(db, 'perdure_schema=staging') });
    const ls = (schema) => withTenant({ db: withQuery(db, `perdure_schema=${schema}`) }, async () => 'listed');
    await expect(ls('stagign')).rejects.toThrow(/no store at .*perdure_schema=stagign/);
    expect(await ls('staging')).toBe('listed');
    expect(await schemasOf(db)).toEqual(['staging']);
  });

  test('each has its own sessions, even under a reserved word, and can be copied to another', async () => {
    const db = await postgresDb();
    const [user, staging, copy] = ['user', 'staging', 'copy'].map((name) => withQuery(db, `perdure_schema=${name}`));
    const [first, second] = await Promise.all([user, staging].map((db) => openRuntime({ db, agents })));
    const { output } = await (await first.start('echo', 'Hi.', { id: 'mine' })).settled();
    expect(output).toBe("perdure.sessions in schema perdure, 'perdure'");
    await expect(second.session('mine').state()).rejects.toMatchObject({ code: 'not_found' });
    expect(await schemasOf(db)).toEqual(['staging', 'user']);

    await first.close();
    await copyStore(user, copy);
    expect(await (await openRuntime({ db: copy })).session('mine').state()).toMatchObject({ output });
  });
});
