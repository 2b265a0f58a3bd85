// `npm run soak [-- --minutes N --db sqlite|postgres]`: mixed work on one server for each store, to find leaks.
import { spawnSync } from 'node:child_process';
import { chmodSync, mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Command, InvalidArgumentError, Option } from 'commander';
import { findProgram, NO_POSTGRES, startPostgres } from '../support/postgres-server.js';
import { soak } from './soak.js';
import { HEADING } from './verdict.js';

const PROBLEMS_SHOWN = 20;

function atLeastOne(text: string) {
  if (Number(text) >= 1 && Number.isFinite(Number(text))) return Number(text);
  throw new InvalidArgumentError('It must be a number, 1 or more.');
}

const command = new Command('npm run soak --')
  .option('--minutes <n>', 'how long to work', atLeastOne, 10)
  .addOption(new Option('--db <kind>', 'one store (default: both, side by side)').choices(['sqlite', 'postgres']))
  .parse();
const { minutes, db } = command.opts<{ minutes: number; db?: string }>();
if (process.platform !== 'linux') command.error('The soak reads /proc, and so needs Linux.');
if (db === 'postgres' && !findProgram('initdb')) command.error(NO_POSTGRES);

const works = (program: string, ...args: string[]) => spawnSync(program, args).status === 0;
function optional(what: string, present: unknown) {
  if (!present) console.log(`Left out, since this machine lacks it: ${what}.`);
  return Boolean(present);
}
const python = spawnSync(process.env.PERDURE_TEST_PYTHON ?? 'python3', [
  '-c',
  'import sys; print(sys.executable if sys.version_info >= (3, 11) else "")',
])
  .stdout?.toString()
  .trim();
const env = {
  SOAK_PYTHON: optional('Python 3.11', python) ? python : '',
  SOAK_BUBBLEWRAP: optional('bubblewrap', works('bwrap', '--unshare-all', '--ro-bind', '/', '/', 'true')) ? '1' : '',
};
const stores = db ? [db] : optional('PostgreSQL', findProgram('initdb')) ? ['sqlite', 'postgres'] : ['sqlite'];

const root = mkdtempSync(join(tmpdir(), 'perdure-soak-'));
// Under root, sandboxes run as another user, who must reach their folders.
chmodSync(root, 0o755);
const postgres = stores.includes('postgres') ? await startPostgres() : undefined;

/** An exit ends the servers, which death by a signal would not. */
async function exit(status: number) {
  await postgres?.stop();
  process.once('exit', () => rmSync(root, { recursive: true, force: true, maxRetries: 3 }));
  process.exit(status);
}
for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => exit(130));

console.log(HEADING);
try {
  const results = await Promise.all(
    stores.map(async (name) => {
      const dir = join(root, name);
      mkdirSync(dir);
      const db = postgres && name === 'postgres' ? postgres.url : join(dir, 'soak.db');
      return { name, ...(await soak(name, db, dir, minutes, env)) };
    }),
  );
  for (const { name, summary, problems } of results) {
    console.log(`\n${name} ${problems.length > 0 ? 'FAILED' : 'passed'}: ${summary}`);
    for (const problem of problems.slice(0, PROBLEMS_SHOWN)) console.log(`  ${problem}`);
    if (problems.length > PROBLEMS_SHOWN) console.log(`  And ${problems.length - PROBLEMS_SHOWN} more.`);
  }
  await exit(results.some(({ problems }) => problems.length > 0) ? 1 : 0);
} catch (error) {
  console.error(error);
  await exit(1);
}
