/**
 * Which test files need a process of their own. The others share one, and so import the source once and not each time.
 *
 * A file shares only if it, and every file outside src/ that it imports, is plainly harmless. When in doubt it is
 * isolated, which costs a second.
 */
import { existsSync, readFileSync } from 'node:fs';
import { dirname, resolve, sep } from 'node:path';

const SOURCE = resolve(import.meta.dirname, '../../src') + sep;
const IMPORT = /(?:^(?:import|export|\})(?: [^'\n]*)? from |^import |\bimport\()'([^'\n]+)'/gm;

/** These keep nothing between files. Agent frameworks do: they have registries, and their adapters patch them. */
const HARMLESS_PACKAGE =
  /^(node:.*|vitest|ai|zod(\/.*)?|fast-check|pg|yaml|jose|hono|express|@ai-sdk\/.*|@smithy\/.*|@cfworker\/.*|@a2a-js\/.*|@modelcontextprotocol\/.*|perdure(\/(a2a|client|evals|files|gemini|harness|python|sandbox|server|testing|toolkits))?)$/;

/** Mocks, stubs, fake timers, and changes to the process or to globals. Vitest itself undoes spies after each file. */
const CHANGES_PROCESS =
  /\bvi\s*\.(?!(fn|spyOn|setConfig|waitFor|waitUntil)\b)|\bprocess\.(chdir|umask|on|once)\((?!'exit')|\b(process\.env|globalThis)(\.\w+|\[.*\]) *(\?\?|\|\|)?=[^=]/;

/** A shared helper runs once, so only the first file to import it would get the hooks and tests that it declares. */
const DECLARES_ON_IMPORT = /^((before|after|around)(All|Each)|test|it|describe|onEachStore)[.(]/m;

export function needsOwnProcess(testFile: string): boolean {
  const files = new Set([resolve(testFile)]);
  for (const file of files) {
    const text = readFileSync(file, 'utf8');
    if (CHANGES_PROCESS.test(text)) return true;
    if (file !== resolve(testFile) && DECLARES_ON_IMPORT.test(text)) return true;
    for (const [, specifier = ''] of text.matchAll(IMPORT)) {
      if (!specifier.startsWith('.')) {
        if (HARMLESS_PACKAGE.test(specifier)) continue;
        return true;
      }
      const path = resolve(dirname(file), specifier);
      if (path.startsWith(SOURCE)) continue;
      const found = [path, path.replace(/\.js$/, '.ts')].find(existsSync);
      if (!found) return true;
      files.add(found);
    }
  }
  return false;
}
