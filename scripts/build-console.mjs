// Bundles console/ into dist/console. The bundle is kept in .cache, and made again only when its sources change.
import { createHash } from 'node:crypto';
import { cpSync, existsSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

const at = (path) => fileURLToPath(new URL(`../${path}`, import.meta.url));
const BUNDLE = at('.cache/console');
const LICENSES = 'licenses.md';
const STAMP = at('.cache/console.sha256');

function digestOfSources() {
  const paths = ['console', 'src/client', 'src/handles', 'src/conversation'].flatMap((folder) =>
    readdirSync(at(folder), { recursive: true }).map((name) => join(folder, name)),
  );
  const hash = createHash('sha256');
  for (const path of [...paths.sort(), 'package-lock.json'])
    if (statSync(at(path)).isFile()) hash.update(path).update(readFileSync(at(path)));
  return hash.digest('hex');
}

export async function buildConsole() {
  const digest = digestOfSources();
  const fresh = existsSync(join(BUNDLE, 'index.html')) && existsSync(STAMP) && readFileSync(STAMP, 'utf8') === digest;
  if (!fresh) {
    // Under a test runner's NODE_ENV, React's development build would be bundled.
    process.env.NODE_ENV = 'production';
    const { build } = await import('vite');
    await build({
      configFile: false,
      root: at('console'),
      base: './',
      logLevel: 'warn',
      resolve: {
        alias: { 'perdure/client': at('src/client/index.ts'), '#conversation': at('src/conversation/index.ts') },
      },
      build: {
        outDir: BUNDLE,
        emptyOutDir: true,
        modulePreload: false,
        reportCompressedSize: false,
        license: { fileName: LICENSES },
        // The server lists these files by name.
        rolldownOptions: { output: { entryFileNames: 'console.js', assetFileNames: 'console[extname]' } },
      },
    });
    writeFileSync(STAMP, digest);
  }
  cpSync(join(BUNDLE, LICENSES), at(`dist/console/${LICENSES}`));
  // As JSON, the files go wherever an app's bundler takes the code that serves them.
  const names = readdirSync(BUNDLE).filter((name) => name !== LICENSES);
  const files = names.map((name) => [name, readFileSync(join(BUNDLE, name), 'utf8')]);
  writeFileSync(at('dist/console/files.json'), JSON.stringify(Object.fromEntries(files)));
}
