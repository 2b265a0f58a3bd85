// Remembers what dist/ was built from, so that the build runs once however many commands ask for it.
import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

const at = (path) => fileURLToPath(new URL(`../${path}`, import.meta.url));
const STAMP = at('.cache/dist.sha256');
const INPUTS = ['src', 'console', 'scripts', 'package.json', 'package-lock.json', 'tsconfig.json'];

function digestOf(paths) {
  const hash = createHash('sha256');
  const add = (path) => {
    if (statSync(at(path)).isFile()) hash.update(path).update(readFileSync(at(path)));
    else for (const name of readdirSync(at(path)).sort()) add(join(path, name));
  };
  for (const path of paths.filter((path) => existsSync(at(path)))) add(path);
  return hash.digest('hex');
}

// Taken before the build, so that a file saved during it makes the result stale.
const inputs = digestOf(INPUTS);
const stamp = () => `${inputs} ${digestOf(['dist', '.cache/modules'])}`;

/** Whether dist/ is exactly what a successful build made of these sources. */
export function isBuilt() {
  return existsSync(STAMP) && readFileSync(STAMP, 'utf8') === stamp();
}

export function markBuilt() {
  mkdirSync(at('.cache'), { recursive: true });
  writeFileSync(STAMP, stamp());
}
