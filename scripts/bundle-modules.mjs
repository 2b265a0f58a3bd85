// Joins the compiled modules into a few files for each entry point. Node takes longer to load a file than to run most
// of ours, so this cuts a quarter from the start of every process. The code is not minified, so that stacks stay readable.
import { readFileSync } from 'node:fs';
import { isAbsolute } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'rolldown';

const at = (path) => fileURLToPath(new URL(`../${path}`, import.meta.url));

/** These are started by path, as a thread or a process. */
const PROGRAMS = ['dist/sandbox/quickjs/thread.js', 'dist/toolkits/sql/sqlite-child.js'];

export async function bundleModules() {
  const { exports, bin } = JSON.parse(readFileSync(at('package.json'), 'utf8'));
  const names = [...Object.values(exports), ...Object.values(bin), ...PROGRAMS].flatMap(
    (path) => /dist\/(.*)\.js$/.exec(path)?.[1] ?? [],
  );
  await build({
    input: Object.fromEntries(names.map((name) => [name, at(`.cache/modules/${name}.js`)])),
    platform: 'node',
    external: (specifier, _importer, resolved) => !resolved && !specifier.startsWith('.') && !isAbsolute(specifier),
    output: { dir: at('dist'), chunkFileNames: 'chunks/[name]-[hash].js', comments: false },
  });
}
