import { realpathSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join, relative } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { readTextFile } from '../agent-files/text-file.js';
import { isPerdureError, messageOf, PerdureError } from '../kernel/errors.js';
import { installCommand } from '../kernel/optional.js';
import { inPackage, manifest } from '../kernel/package.js';

/** Runs a TypeScript or JavaScript module. It may import `perdure` and `zod` without having installed them. */
export async function importScript(path: string): Promise<Record<string, unknown>> {
  const source = readTextFile(path);
  const filename = realpathSync(path);
  // Most commands run no script. And `import` would first scan all of jiti for its exports, which `require` does not.
  const { createJiti }: typeof import('jiti') = createRequire(import.meta.url)('jiti');
  try {
    const jiti = createJiti(pathToFileURL(filename).href, {
      virtualModules: lentModules(filename),
      interopDefault: false,
      fsCache: cacheFolder() ?? false,
    });
    // Node would run a .mjs file by itself, where the lent modules cannot be found.
    return Object(await jiti.evalModule(source, { filename, async: true, forceTranspile: true }));
  } catch (error) {
    throw explain(error, path);
  }
}

/** The running copy of the package, since agents and their runtime must share one, and `zod` if there is no other. */
function lentModules(filename: string): Record<string, unknown> {
  const { exports } = manifest();
  const names = Object.keys(exports).map((subpath) => `perdure${subpath.slice(1)}`);
  if (!canResolve('zod', filename)) names.push('zod', 'zod/v4', 'zod/mini');
  const require = createRequire(import.meta.url);
  const modules = {};
  for (const name of names) Object.defineProperty(modules, name, { enumerable: true, get: () => require(name) });
  return modules;
}

/** The user's own. By default compiled code would be kept in the temporary folder, where others could replace it. */
export function cacheFolder(): string | undefined {
  const { XDG_CACHE_HOME, LOCALAPPDATA, HOME } = process.env;
  const base = XDG_CACHE_HOME || LOCALAPPDATA || (HOME && join(HOME, '.cache'));
  return base ? join(base, 'perdure', 'agents') : undefined;
}

function canResolve(name: string, from: string): boolean {
  try {
    return Boolean(createRequire(from).resolve(name));
  } catch {
    return false;
  }
}

function explain(error: unknown, path: string): PerdureError {
  const message = messageOf(error);
  const place = placeOf(error) ?? path;
  const missing = /^Cannot find (?:module|package) '([^']+)'/.exec(message)?.[1];
  const options = { cause: error };
  if (missing && !/^([./]|[a-z]:\\|perdure\/)/i.test(missing)) {
    const name = missing.split('/', missing.startsWith('@') ? 2 : 1).join('/');
    // Perdure is on no registry, where its name could be a stranger's.
    const remedy = name === 'perdure' ? 'Install Perdure from its tarball or git URL.' : `Run: ${installCommand(name)}`;
    const advice = `It imports "${missing}", which is not installed. ${remedy}`;
    return new PerdureError('missing_package', `Cannot load ${place}. ${advice}`, options);
  }
  const cause = missing
    ? `It imports "${missing}", which does not exist. Check the path.`
    : message.replace(/^ParseError: /, 'Syntax error: ').replace(/\s*\n\s*\S.*:\d+:\d+\s*$/, '');
  return new PerdureError(
    isPerdureError(error) ? error.code : 'invalid_config',
    `Cannot load ${place}. ${cause}`,
    options,
  );
}

/** The first line of the user's own code that the error names. */
function placeOf(error: unknown): string | undefined {
  const own = fileURLToPath(inPackage('dist/'));
  for (const line of (error instanceof Error ? (error.stack ?? '') : '').split('\n')) {
    const [, where = '', number] = /[ (]((?:file:\/\/|\/|[A-Z]:[\\/]).*):(\d+):\d+\)?\s*$/.exec(line) ?? [];
    const file = where.startsWith('file:') ? fileURLToPath(where) : where;
    if (file && !file.startsWith(own) && !file.includes('node_modules'))
      return `${relative('.', file)}, line ${number}`;
  }
  return undefined;
}
