import { once } from 'node:events';
import { createServer } from 'node:http';
import type { TestProject } from 'vitest/node';
import { findProgram, query, startPostgres } from './postgres-server.js';

declare module 'vitest' {
  interface ProvidedContext {
    /** Answers with the URL of this run's PostgreSQL. Empty if there is none. */
    postgresDesk: string;
  }
}

/** Gives the run one PostgreSQL, which starts only when a test first asks for it. */
export default async function setup(project: TestProject) {
  const given = process.env.PERDURE_TEST_PG;
  let server: ReturnType<typeof startPostgres> | undefined;
  const url = async () => {
    if (given) return given;
    // No test cuts the power, so this server need not wait for the disk. Dropping a database scans all buffers.
    server ??= startPostgres({
      fsync: 'off',
      full_page_writes: 'off',
      wal_level: 'minimal',
      max_wal_senders: '0',
      shared_buffers: '32MB',
    });
    return (await server).url;
  };
  const major = process.env.PERDURE_TEST_PG_MAJOR;
  const stop = async () => (await server?.catch(() => undefined))?.stop();
  try {
    if (major) await requireMajor(await url(), major);
  } catch (error) {
    await stop();
    throw error;
  }
  const desk = createServer((_, response) => {
    url().then(
      (text) => response.end(text),
      (error) => response.writeHead(500).end(String(error)),
    );
  });
  await once(desk.listen(0, '127.0.0.1'), 'listening');
  const address = desk.address();
  const available = (given || findProgram('initdb')) && typeof address === 'object';
  project.provide('postgresDesk', available ? `http://127.0.0.1:${address?.port}` : '');
  return async () => {
    desk.close().closeAllConnections();
    await stop();
  };
}

/** A run that is meant for one version of PostgreSQL must not pass on another. */
async function requireMajor(url: string, major: string) {
  const [{ server_version: version }] = await query(url, 'show server_version');
  if (Number.parseInt(version, 10) === Number(major)) return;
  throw new Error(`PERDURE_TEST_PG_MAJOR is ${major}, but the server is ${version}. Put its initdb first on the PATH.`);
}
