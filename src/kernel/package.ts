import { existsSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';

// The package finds itself by name, since the build puts this code at another depth than the source has.
const require = createRequire(import.meta.url);

export function manifest(): { version: string; exports: Record<string, string> } {
  return require('perdure/package.json');
}

/** A file or folder of this package, by its path from the package's own folder. */
export function inPackage(path: string): URL {
  return new URL(path, pathToFileURL(require.resolve('perdure/package.json')));
}

/** The version of the copy that this package would import. Few packages export their manifest, so it is found by path. */
export function installedVersion(name: string): string | undefined {
  const manifests = (require.resolve.paths(name) ?? []).map((folder) => join(folder, name, 'package.json'));
  const found = manifests.find(existsSync);
  return found && require(found).version;
}
