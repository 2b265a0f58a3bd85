import { spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';

const BENCH = join(import.meta.dirname, '..');

function npm(command, env) {
  const { status } = spawnSync(`npm ${command}`, {
    cwd: BENCH,
    stdio: 'inherit',
    shell: true,
    env: { ...process.env, ...env },
  });
  if (status !== 0) throw new Error(`npm ${command} failed in ${BENCH}.`);
}

/** Installs the peers on first use. */
export function installPeers() {
  if (!existsSync(join(BENCH, 'node_modules/.package-lock.json'))) npm('ci --prefix . --ignore-scripts');
  if (existsSync(join(BENCH, 'node_modules/better-sqlite3/build/Release/better_sqlite3.node'))) return;
  console.log("Building LangGraph's SQLite driver, which can take minutes…");
  // Node's own headers save a download.
  const home = dirname(dirname(process.execPath));
  npm(
    'rebuild --prefix . better-sqlite3',
    existsSync(join(home, 'include/node/node.h')) ? { npm_config_nodedir: home } : {},
  );
}
