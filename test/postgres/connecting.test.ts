import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { inspect } from 'node:util';
import { describe, expect, test } from 'vitest';
import { openStore } from '../../src/store/open.js';
import { addressOf } from '../../src/store/postgres/url.js';
import { need } from '../support/needs.js';
import { connectTo, needPostgres, ownPostgres, postgresDb } from '../support/postgres.js';
import { findProgram, freePort, PASSWORD, query, withDatabase } from '../support/postgres-server.js';
import { tempDir } from '../support/stores.js';

/** The error of opening `db`, having checked that nothing in it gives a password away. */
async function refusalOf(db: string) {
  const error = await openStore(db).then(
    (store) => store.close(),
    (thrown) => thrown,
  );
  expect(inspect(error, { depth: 10, showHidden: true })).not.toMatch(new RegExp(`${PASSWORD}|sesame`));
  return `${error?.code}: ${error?.message}`;
}

describe('a URL', () => {
  test.for([
    ['postgres://me:open/sesame@127.0.0.1/db', /cannot be read/],
    ['postgres://me:1/sesame@127.0.0.1/db', /cannot be read/],
    ['postgres://me:1?sesame@127.0.0.1/db', /cannot be read/],
    ['postgres://me:1#sesame@127.0.0.1/db', /cannot be read/],
    ['postgres://me:sesame@127.0.0.1/db?sslmode=maybe', /sslmode must be one of/],
    ['postgres://me@127.0.0.1/db?password=sesame&pool_size=0', /pool_size/],
    ['postgres://me:sesame@127.0.0.1/db?sslmode=verify-ca', /needs sslrootcert/],
  ] as const)('%s is refused without showing its password', ([url, reason]) => {
    expect(() => addressOf(url)).toThrow(reason);
    expect(() => addressOf(url)).not.toThrow(/sesame/);
  });

  test('of another kind is not taken for a path', async () => {
    expect(await refusalOf('postgress://me:sesame@127.0.0.1/db')).toMatch(/^invalid_config: .*not a postgress:/);
  });

  test('may name a Unix socket', () => {
    const { searchParams } = new URL(addressOf('postgres://me@/db?host=/run/x').connectionString);
    expect(searchParams.get('host')).toBe('/run/x');
  });
});

test('a refused connection names the address', async () => {
  const port = await freePort();
  expect(await refusalOf(`postgres://me:sesame@127.0.0.1:${port}/db`)).toMatch(
    new RegExp(`^store_unavailable: .*me@127.0.0.1:${port}/db.*is running`),
  );
});

test('each mistake in an account or a database is named, with its fix', async (context) => {
  const { url } = await ownPostgres(context);
  expect(await refusalOf(url.replace(PASSWORD, 'sesame'))).toMatch(/^store_failed: .*Check the user and password/);
  expect(await refusalOf(url.replace(`:${PASSWORD}`, ''))).toMatch(/^store_failed: .*Check the user and password/);
  expect(await refusalOf(withDatabase(url, 'absent'))).toMatch(/"absent" does not exist. Create it/);
  expect(await refusalOf(`${url}?sslmode=require`)).toMatch(/^store_failed: .*sslmode=disable/);

  await query(url, "create database narrow encoding 'LATIN1' template template0");
  expect(await refusalOf(withDatabase(url, 'narrow'))).toMatch(/encoded as LATIN1/);

  await query(url, "create user guest password 'sesame'");
  const guest = url.replace(`perdure:${PASSWORD}`, 'guest:sesame');
  expect(await refusalOf(guest)).toMatch(/permission denied.*Grant the user CREATE/);
  await query(url, 'create schema perdure authorization guest');
  await (await openStore(guest)).close();
});

test('TLS is used when offered, and verified when asked for', async (context) => {
  const openssl = findProgram('openssl');
  need(context, openssl, 'openssl is not installed');
  const dir = tempDir();
  const certify = (name: string) => {
    const request = `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=${name}`;
    const rest = `-addext subjectAltName=DNS:localhost -keyout ${name}.key -out ${name}.crt`;
    execFileSync(openssl, `${request} ${rest}`.split(' '), { cwd: dir, stdio: 'ignore' });
    return join(dir, `${name}.crt`);
  };
  const [ours, strangers] = [certify('ours'), certify('strangers')];
  const { url } = await ownPostgres(
    context,
    { ssl: 'on', ssl_cert_file: '../crt', ssl_key_file: '../key' },
    { crt: readFileSync(ours), key: readFileSync(join(dir, 'ours.key')) },
  );
  const named = url.replace('127.0.0.1', 'localhost');
  const encrypted = async (db: string) =>
    (await (await connectTo(db)).all('select ssl from pg_stat_ssl where pid = pg_backend_pid()'))[0].ssl;

  expect(await encrypted(url)).toBe(1);
  expect(await encrypted(`${url}?sslmode=disable`)).toBe(0);
  expect(await encrypted(`${url}?sslmode=require`)).toBe(1);
  expect(await encrypted(`${url}?sslmode=verify-ca&sslrootcert=${ours}`)).toBe(1);
  expect(await encrypted(`${named}?sslmode=verify-full&sslrootcert=${ours}`)).toBe(1);
  expect(await refusalOf(`${url}?sslmode=verify-full&sslrootcert=${ours}`)).toMatch(/^store_failed: .*does not match/);
  expect(await refusalOf(`${named}?sslrootcert=${strangers}`)).toMatch(/^store_failed: .*sslrootcert=FILE/);
  expect(await refusalOf(`${named}?sslrootcert=system`)).toMatch(/^store_failed: .*self.signed/);
  expect(await refusalOf(`${named}?sslrootcert=${dir}/absent`)).toMatch(/^invalid_config: .*Check sslrootcert/);
});

test('stores that start at once on an empty database all open it', async (context) => {
  needPostgres(context);
  const db = await postgresDb();
  const stores = await Promise.all(Array.from({ length: 8 }, () => openStore(db)));
  await Promise.all(stores.map((store) => store.close()));
  expect(await query(db, 'select * from perdure.schema_version')).toHaveLength(1);
});

test("a newer store and another program's schema are refused untouched", async (context) => {
  needPostgres(context);
  const db = await postgresDb();
  await (await openStore(db)).close();
  await query(db, 'update perdure.schema_version set version = 999');
  expect(await refusalOf(db)).toMatch(/^store_newer: .*format 999/);
  expect(await query(db, 'select version from perdure.schema_version')).toEqual([{ version: 999 }]);
  await query(db, 'drop table perdure.schema_version');
  expect(await refusalOf(db)).toMatch(/^store_corrupt: .*another program's tables/);
});
