// Bundles the heaviest libraries into dist/bundled, and points dist/ at the bundles. Their packages are mostly source
// maps, sources and second builds, which an install then does not download. The bundles are kept in .cache, and made
// again only when the lock file or our imports change.
import { createHash } from 'node:crypto';
import { cpSync, existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { fileURLToPath } from 'node:url';

/**
 * Each is a dev dependency that src/ imports in the usual way, and test/package/libraries.mjs must use each.
 *
 * A library stays a plain dependency if our public types name it, if the manual has users import it (zod, hono,
 * `@ai-sdk/anthropic`), if it is loaded with `require` or by path, or if users need its updates sooner than ours
 * (prices, jose, undici).
 */
export const BUNDLED = [
  '@a2a-js/sdk',
  '@ai-sdk/google',
  '@ai-sdk/openai',
  '@ai-sdk/openai-compatible',
  '@modelcontextprotocol/client',
  '@modelcontextprotocol/server',
  'csv-parse',
  'diff',
  'html-to-text',
  'liquidjs',
];

const at = (path) => fileURLToPath(new URL(`../${path}`, import.meta.url));
const BUNDLES = at('.cache/bundled');
const STAMP = at('.cache/bundled.sha256');
const IMPORT = new RegExp(`(?<=\\b(?:from |import[ (])")(?:${BUNDLED.join('|')})(?:/[^"]+)?(?=")`, 'g');

const bundleName = (specifier) => specifier.replace('@', '').replaceAll('/', '-');

/** Rewrites the imports in dist/, and gives the specifiers that it found. */
function redirectImports() {
  const specifiers = new Set();
  for (const name of readdirSync(at('dist'), { recursive: true }).filter((name) => name.endsWith('.js'))) {
    const file = join(at('dist'), name);
    const code = readFileSync(file, 'utf8');
    const redirected = code.replace(IMPORT, (specifier) => {
      specifiers.add(specifier);
      const path = relative(dirname(file), at(`dist/bundled/${bundleName(specifier)}.js`)).replaceAll('\\', '/');
      return path.startsWith('.') ? path : `./${path}`;
    });
    if (redirected !== code) writeFileSync(file, redirected);
  }
  return [...specifiers].sort();
}

async function bundle(specifiers) {
  const { build } = await import('vite');
  const input = specifiers.map((specifier) => [bundleName(specifier), specifier]);
  await build({
    configFile: false,
    root: at(''),
    publicDir: false,
    logLevel: 'warn',
    // Schemas pass between these libraries, us and the user's code, so all share one zod.
    ssr: { noExternal: true, external: ['zod'] },
    build: {
      ssr: true,
      target: 'node20.19',
      minify: true,
      outDir: BUNDLES,
      emptyOutDir: true,
      license: { fileName: 'licenses.md' },
      rolldownOptions: {
        input: Object.fromEntries(input),
        // Errors take their names from their classes.
        output: { keepNames: true, entryFileNames: '[name].js', chunkFileNames: 'shared/[hash].js' },
      },
    },
  });
}

export async function bundleLibraries() {
  const specifiers = redirectImports();
  const digest = createHash('sha256')
    .update(specifiers.join())
    .update(readFileSync(at('package-lock.json')))
    .update(readFileSync(fileURLToPath(import.meta.url)))
    .digest('hex');
  const fresh = existsSync(BUNDLES) && existsSync(STAMP) && readFileSync(STAMP, 'utf8') === digest;
  if (!fresh) {
    await bundle(specifiers);
    writeFileSync(STAMP, digest);
  }
  cpSync(BUNDLES, at('dist/bundled'), { recursive: true });
}
