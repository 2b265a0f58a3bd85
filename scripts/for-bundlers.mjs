// Rewrites dist/ so that an app can bundle it with esbuild, Turbopack or webpack, and needs no list of externals.
// Node runs the result as it would run the source. test/package/bundle.test.ts and `npm run test:next` check it.
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { fileURLToPath } from 'node:url';

const at = (path) => fileURLToPath(new URL(`../${path}`, import.meta.url));
const { exports, peerDependencies } = JSON.parse(readFileSync(at('package.json'), 'utf8'));

/** Only in CommonJS is there a `require` that is lazy, does not wait, and is followed by every bundler. */
const TABLE = at('dist/required.cjs');
const REQUIRE = /\brequireBundled(?:\$\d+)?\("([^"]+)"\)/g;
const PEER_IMPORT = new RegExp(`\\bimport\\(("(?:${Object.keys(peerDependencies).join('|')})")\\)`, 'g');
const COMPUTED_IMPORT = /(?<=await import\()(?=[\w.]+\))/g;
/** The libraries in dist/bundled require only Node's own modules. */
const LIBRARY_REQUIRE = /\b\w+\(import\.meta\.url\)/g;

/** Next's webpack gives iconv-lite an empty `import * as stream`, so its build for Node throws as it loads. */
const FALLBACKS = { 'iconv-lite': 'iconv-lite/web' };

const MEND_REQUIRE = `
// In an ES module from esbuild, \`require\` throws unless there is a global one, and pg, pino, yaml and undici all call it.
try {
  require('node:path');
} catch {
  globalThis.require ??= process.getBuiltinModule('node:module').createRequire(process.argv[1] ?? process.execPath);
}
`;

/**
 * A peer that is installed joins the bundle. One that is not must fail only when it is used: esbuild goes by the `try`,
 * Turbopack by the comment, and Next's webpack puts an empty module in its place.
 */
function optionalImport(_call, name) {
  return `(async () => {
    try {
      const found = await import(/* turbopackOptional: true */ ${name});
      if (Object.keys({ ...found, ...found.default }).some((key) => key !== "default")) return found;
      throw new Error("This bundle was built without " + ${name} + ". Install it, and build again.");
    } catch (error) {
      throw error;
    }
  })()`;
}

function pathTo(target, from) {
  const path = relative(dirname(from), target).replaceAll('\\', '/');
  return path.startsWith('.') ? path : `./${path}`;
}

export function prepareForBundlers() {
  const required = new Set();
  const entries = Object.entries(exports).flatMap(([subpath, path]) => (subpath === './client' ? [] : at(path)));
  for (const name of readdirSync(at('dist'), { recursive: true }).filter((name) => name.endsWith('.js'))) {
    const file = join(at('dist'), name);
    const code = readFileSync(file, 'utf8');
    if (name.startsWith('bundled')) {
      writeFileSync(file, code.replace(LIBRARY_REQUIRE, 'process.getBuiltinModule'));
      continue;
    }
    const specifiers = [...code.matchAll(REQUIRE)].map(([, specifier]) => specifier);
    for (const specifier of specifiers) required.add(specifier);
    const rewritten = code
      .replace(REQUIRE, 'required$$["$1"]()')
      .replace(PEER_IMPORT, optionalImport)
      .replace(COMPUTED_IMPORT, '/* webpackIgnore: true */ ');
    // An entry point imports the table before all else, for the sake of MEND_REQUIRE.
    const table =
      specifiers.length > 0 || entries.includes(file) ? `import required$ from "${pathTo(TABLE, file)}";\n` : '';
    writeFileSync(
      file,
      rewritten.replace(/^(#!.*\n)?/, (shebang) => shebang + table),
    );
  }
  const rows = [...required].sort().map((specifier) => {
    const target = specifier.startsWith('.') ? pathTo(at(specifier), TABLE) : specifier;
    const fallback = FALLBACKS[specifier];
    const load = fallback
      ? `{ try { return require('${target}'); } catch { return require('${fallback}'); } }`
      : `require('${target}')`;
    return `  '${specifier}': () => ${load},\n`;
  });
  writeFileSync(TABLE, `module.exports = {\n${rows.join('')}};\n${MEND_REQUIRE}`);
}
