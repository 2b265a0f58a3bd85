// Makes a fresh clone ready to run: installs dependencies if any is missing or outdated, then builds if need be.
import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';

const root = new URL('../', import.meta.url);
const read = (path) => JSON.parse(readFileSync(new URL(path, root), 'utf8'));

function installed() {
  const { packages } = read('package-lock.json');
  return Object.keys({ ...packages[''].dependencies, ...packages[''].devDependencies }).every((name) => {
    const folder = `node_modules/${name}`;
    const manifest = `${folder}/package.json`;
    return existsSync(new URL(manifest, root)) && read(manifest).version === packages[folder].version;
  });
}

if (!installed()) {
  console.error('Installing dependencies…');
  const { status } = spawnSync('npm ci --include=dev --ignore-scripts', { cwd: root, stdio: 'inherit', shell: true });
  if (status !== 0) process.exit(status ?? 1);
}
await import('./build.mjs');
