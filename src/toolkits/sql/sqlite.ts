import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { inPackage } from '../../kernel/package.js';
import { MOST_RESULT_BYTES, type Query, type Reader, type Rows, TOO_LARGE, tookTooLong } from './rows.js';

// By way of dist/, so that it is the compiled program that runs even when this file is loaded as source.
const PROGRAM = 'dist/toolkits/sql/sqlite-child.js';

/** Each query gets a process of its own: SQLite blocks its thread, and only a process can be stopped in mid-query. */
export function sqliteReader(path: string): Reader {
  return {
    dialect: 'SQLite',
    placeholders: 'each ?',
    schemaSql: `select sql || ';' from sqlite_schema
      where type in ('table', 'view') and name not glob 'sqlite_*' order by name`,
    secrets: [],
    run: (query, signal) => runInChild(path, query, signal),
  };
}

function runInChild(path: string, query: Query, signal: AbortSignal): Promise<Rows> {
  return new Promise((resolve, reject) => {
    const program = fileURLToPath(inPackage(PROGRAM, 'The SQL toolkit on SQLite'));
    const options = { killSignal: 'SIGKILL', maxBuffer: MOST_RESULT_BYTES } as const;
    const child = execFile(process.execPath, ['--no-warnings', program, path], options, (error, stdout, stderr) => {
      signal.removeEventListener('abort', stop);
      if (!error) resolve(JSON.parse(stdout));
      else if (signal.aborted) reject(tookTooLong(query));
      else if (error.code === 'ERR_CHILD_PROCESS_STDIO_MAXBUFFER') reject(new Error(TOO_LARGE));
      else reject(new Error(stderr.trim() || `The query's process ended (${error.signal ?? error.code}).`));
    });
    const stop = (): boolean => child.kill('SIGKILL');
    signal.addEventListener('abort', stop);
    // If the child is gone before it has read this, its exit says why.
    child.stdin?.on('error', () => {}).end(JSON.stringify(query));
  });
}
