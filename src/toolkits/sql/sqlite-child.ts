// A program: runs the query on standard input against the file that its argument names, and prints the rows.
import { text } from 'node:stream/consumers';
import { Worker } from 'node:worker_threads';
import { messageOf } from '../../kernel/errors.js';
import { connect } from '../../store/sqlite/driver.js';
import { exactInteger, type Query, type Rows } from './rows.js';

interface Connection {
  exec(sql: string): void;
  setAuthorizer(judge: (action: number, subject: string | null) => number): void;
  prepare(sql: string): {
    columns(): { name: string }[];
    setReturnArrays(enabled: true): void;
    setReadBigInts(enabled: true): void;
    iterate(...values: unknown[]): Iterable<unknown[]>;
  };
}

const [ALLOW, DENY] = [0, 1];
const [PRAGMA, ATTACH] = [19, 24];
// Full-text tables ask for `data_version` by themselves.
const HARMLESS_PRAGMA = /^(table_(x?info|list)|index_(x?info|list)|foreign_key_list|data_version)$/i;
const QUOTED_OR_COMMENT = /'[^']*'|"[^"]*"|`[^`]*`|\[[^\]]*\]|--[^\n]*|\/\*.*?(\*\/|$)/gs;
const MOST_MEMORY_BYTES = 512 * 1024 * 1024;
const ORPHAN_GRACE_MS = 5000;

/** On a thread of its own. The parent keeps the time limit, but it may have died, and it cannot see our memory. */
function startWatchdog({ timeoutSeconds }: Query): void {
  const source = `
    const stop = () => process.kill(process.pid, 'SIGKILL');
    setTimeout(stop, ${timeoutSeconds * 1000 + ORPHAN_GRACE_MS});
    setInterval(() => {
      if (process.memoryUsage.rss() < ${MOST_MEMORY_BYTES}) return;
      require('node:fs').writeSync(2, 'The query needs too much memory. Make it narrower.');
      stop();
    }, 50);`;
  new Worker(source, { eval: true }).unref();
}

function run(path: string, { sql, params, maxRows }: Query): Rows {
  const connection = connect<Connection>(path, { readOnly: true });
  connection.exec('pragma query_only = on; pragma busy_timeout = 5000');
  // A read-only connection could still open other files, with ATTACH or VACUUM INTO, which counts as one.
  connection.setAuthorizer((action, subject) =>
    action === ATTACH || (action === PRAGMA && !HARMLESS_PRAGMA.test(subject ?? '')) ? DENY : ALLOW,
  );
  const statement = connection.prepare(sql);
  // SQLite compiles only the first statement, so the rest would never run. This is so that no one thinks it did.
  const statements = sql.replace(QUOTED_OR_COMMENT, ' ').split(';');
  if (statements.filter((text) => text.trim()).length !== 1) throw new Error('Give one statement at a time.');
  statement.setReturnArrays(true);
  statement.setReadBigInts(true);

  const columns = statement.columns().map(({ name }) => name);
  const rows: unknown[][] = [];
  // A JavaScript number is bound as a real, which does not equal the text "7" and divides differently.
  const values = params.map((value) => (Number.isSafeInteger(value) ? BigInt(Number(value)) : value));
  for (const row of statement.iterate(...values)) {
    if (rows.length === maxRows) return { columns, rows, truncated: true };
    rows.push(row.map(cellOf));
  }
  return { columns, rows, truncated: false };
}

function cellOf(value: unknown): unknown {
  if (typeof value === 'bigint') return exactInteger(value);
  return value instanceof Uint8Array ? `\\x${Buffer.from(value).toString('hex')}` : value;
}

try {
  const query: Query = JSON.parse(await text(process.stdin));
  startWatchdog(query);
  process.stdout.write(JSON.stringify(run(String(process.argv[2]), query)));
} catch (error) {
  process.stderr.write(messageOf(error));
  process.exitCode = 1;
}
