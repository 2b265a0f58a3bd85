// Inside Perdure's repository, this installs and builds Perdure and lets the example import it by name. The example's
// other packages are among the repository's own. In a copy made elsewhere it does nothing, and you can delete it.
import { existsSync, mkdirSync, readFileSync, symlinkSync } from 'node:fs';
import { resolve } from 'node:path';

const manifest = '../../package.json';

if (existsSync(manifest) && JSON.parse(readFileSync(manifest, 'utf8')).name === 'perdure') {
  mkdirSync('node_modules', { recursive: true });
  if (!existsSync('node_modules/perdure')) symlinkSync(resolve('../..'), 'node_modules/perdure', 'junction');
  await import('../../scripts/setup.mjs');
}
