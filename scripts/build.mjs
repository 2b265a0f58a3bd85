// Compiles src/, and bundles console/ and the heaviest libraries, into a clean dist/.
import { spawnSync } from 'node:child_process';
import { chmodSync, existsSync, rmSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { buildConsole } from './build-console.mjs';
import { isBuilt, markBuilt } from './build-stamp.mjs';
import { bundleLibraries } from './bundle-libraries.mjs';

const at = (path) => fileURLToPath(new URL(`../${path}`, import.meta.url));

if (isBuilt()) process.exit(0);
rmSync(at('dist'), { recursive: true, force: true });
const { status } = spawnSync(process.execPath, [at('node_modules/typescript/bin/tsc'), '-p', at('.')], {
  stdio: 'inherit',
});
if (existsSync(at('dist/cli/main.js'))) chmodSync(at('dist/cli/main.js'), 0o755);
await bundleLibraries();
await buildConsole();
if (status === 0) markBuilt();
process.exit(status ?? 1);
