// Compiles src/ into .cache/modules, and bundles that, console/ and the heaviest libraries into a clean dist/.
import { spawnSync } from 'node:child_process';
import { chmodSync, rmSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { buildConsole } from './build-console.mjs';
import { isBuilt, markBuilt } from './build-stamp.mjs';
import { bundleLibraries } from './bundle-libraries.mjs';
import { bundleModules } from './bundle-modules.mjs';
import { prepareForBundlers } from './for-bundlers.mjs';

const at = (path) => fileURLToPath(new URL(`../${path}`, import.meta.url));

if (isBuilt()) process.exit(0);
for (const folder of ['dist', '.cache/modules']) rmSync(at(folder), { recursive: true, force: true });
const { status } = spawnSync(process.execPath, [at('node_modules/typescript/bin/tsc'), '-p', at('.')], {
  stdio: 'inherit',
});
await bundleModules();
chmodSync(at('dist/cli/main.js'), 0o755);
await bundleLibraries();
await buildConsole();
prepareForBundlers();
if (status === 0) markBuilt();
process.exit(status ?? 1);
