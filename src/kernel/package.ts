// Finds this package's files and libraries. The code may be running from the package, or from an app's bundle.
import { existsSync } from 'node:fs';
import { dirname, join, sep } from 'node:path';
import { pathToFileURL } from 'node:url';
import { PerdureError } from './errors.js';

// A bundler that sees `createRequire` imported takes over the calls of what it returns, and drops those that it cannot follow.
export const { createRequire } = process.getBuiltinModule('node:module');

let installed: string[] | undefined;

/**
 * Loads a library, or a JSON file of this package by its path from `./`, when it is first needed and without waiting.
 * `specifier` must be a literal: scripts/for-bundlers.mjs rewrites each call so that an app's bundler follows it.
 */
export function requireBundled<Loaded>(specifier: string): Loaded {
  const load = createRequire(import.meta.url);
  return createRequire(load.resolve('perdure/package.json'))(specifier);
}

/** A `require` for what no bundle can hold, such as a native module. It looks where the installed package would. */
export function requireInstalled(): NodeJS.Require {
  return createRequire(installedManifest() ?? thisFile());
}

export function manifest(): { version: string; exports: Record<string, string>; dependencies: Record<string, string> } {
  return requireBundled('./package.json');
}

/** Undefined in a bundle that has been moved away from node_modules. */
export function packageFolder(): string | undefined {
  const path = installedManifest();
  return path && dirname(path);
}

/** A file or folder of the installed package, by its path from the package's own folder. `subject` is what needs it. */
export function inPackage(path: string, subject = 'This feature'): URL {
  const found = installedManifest();
  if (found) return new URL(path, pathToFileURL(found));
  throw new PerdureError(
    'missing_package',
    `${subject} needs files of the perdure package that a bundle cannot hold. Install perdure ${manifest().version} in a node_modules folder beside the bundle.`,
  );
}

/** The version of the copy that this package would import. Few packages export their manifest, so it is found by path. */
export function installedVersion(name: string): string | undefined {
  const load = requireInstalled();
  const manifests = (load.resolve.paths(name) ?? []).map((folder) => join(folder, name, 'package.json'));
  const found = manifests.find(existsSync);
  return found && load(found).version;
}

/** The package finds itself by name, since the build puts this code at another depth than the source has. */
function installedManifest(): string | undefined {
  installed ??= [thisFile(), process.cwd() + sep].flatMap((from) => {
    try {
      const load = createRequire(from);
      const path = load.resolve('perdure/package.json');
      // Next.js copies the manifest of every bundled package into its standalone folder, without the package's files.
      const whole = existsSync(join(dirname(path), 'dist/cli/main.js')) || existsSync(join(dirname(path), 'src'));
      return whole && load(path).version === manifest().version ? path : [];
    } catch {
      return [];
    }
  });
  return installed[0];
}

function thisFile(): string {
  // A CommonJS bundle has no `import.meta`. And webpack fixes it to a path on the machine that built the bundle.
  const url: string | undefined = import.meta.url;
  if (url === undefined) return __filename;
  return existsSync(new URL(url)) ? url : process.cwd() + sep;
}
