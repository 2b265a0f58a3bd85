import { statSync } from 'node:fs';
import { readTextFile } from '../agent-files/text-file.js';
import { warn } from './output.js';

// Node's own parser differs from release to release, and drops a line that it cannot read without a word.
const ASSIGNMENT =
  /[^\S\n]*(?:export[^\S\n]+)?([A-Za-z_][\w.-]*)[^\S\n]*=(?:[^\S\n]*("(?:\\[\s\S]|[^"\\])*"|'[^']*'|`[^`]*`)[^\S\n]*(?:#.*)?|(?![^\S\n]*["'`])(.*))(?:\n|$)/y;
const ESCAPES: Record<string, string> = { n: '\n', '"': '"', '\\': '\\' };

/** The variables that a .env file sets, and the numbers of the lines that cannot be read. */
export function parseEnv(source: string): { variables: Map<string, string>; badLines: number[] } {
  const text = source.replace(/\r\n?/g, '\n');
  const variables = new Map<string, string>();
  const badLines: number[] = [];
  for (let at = 0; at < text.length; ) {
    ASSIGNMENT.lastIndex = at;
    const [whole, name, quoted, bare = ''] = ASSIGNMENT.exec(text) ?? [];
    const line = whole ?? `${text.slice(at).split('\n', 1)[0]}\n`;
    if (name) variables.set(name, quoted ? unquote(quoted) : bare.replace(/\s#.*/, '').trim());
    else if (!/^\s*(#|$)/.test(line)) badLines.push(text.slice(0, at).split('\n').length);
    at += line.length;
  }
  return { variables, badLines };
}

/** Sets the variables of a .env file, if there is one, except those that are already set. */
export function loadEnvFile(path: string): void {
  // A Python virtual environment often has the same name.
  if (statSync(path, { throwIfNoEntry: false })?.isDirectory() ?? true) return;
  const { variables, badLines } = parseEnv(readTextFile(path));
  for (const [name, value] of variables) process.env[name] ??= value;
  // The line itself is not shown, since it may hold a key.
  for (const line of badLines) warn(`${path}, line ${line}, was ignored. Write NAME=value, and close any quote.`);
}

function unquote(quoted: string): string {
  const inner = quoted.slice(1, -1);
  return quoted.startsWith('"') ? inner.replace(/\\(.)/g, (whole, letter) => ESCAPES[letter] ?? whole) : inner;
}
