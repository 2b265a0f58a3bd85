import { isUtf8 } from 'node:buffer';
import { statSync } from 'node:fs';
import { isDeepStrictEqual } from 'node:util';
import { parse } from 'dotenv';
import { decodeText, readBytes } from '../agent-files/text-file.js';
import { warn } from './output.js';

/** A `#` inside a bare value, or `\"`, `\\` or `\r` in double quotes. Perdure 0.1.0 reads these unlike dotenv. */
const SURPRISING = /^[^#=]+=(?:\s*[^\s"'`#][^#]*(?<!\s)#|#|\s*".*\\["\\r])/;

/** Sets the variables of a .env file, if there is one, except those that are already set. */
export function loadEnvFile(path: string): void {
  // A Python virtual environment often has the same name.
  if (statSync(path, { throwIfNoEntry: false })?.isDirectory() ?? true) return;
  const bytes = readBytes(path);
  const text = decodeText(bytes);
  const variables = parse(text);
  for (const [name, value] of Object.entries(variables)) process.env[name] ??= value;
  // A password that is misread fails far from here. UTF-16, which is full of zero bytes, is never misread.
  if (!isUtf8(bytes) && !bytes.includes(0) && /\P{ASCII}/u.test(Object.values(variables).join()))
    warn(`${path} is not UTF-8, so its accented letters may be misread. Save it as UTF-8.`);

  // dotenv says nothing of what it drops. A warning does not show the line, since it may hold a key.
  const lines = text.split(/\r\n?|\n/);
  for (const [index, line] of lines.entries()) {
    const place = `${path}, line ${index + 1},`;
    if (SURPRISING.test(line)) warn(`${place} has a # or \\ that may be misread. Put the value in single quotes.`);
    if (/^\s*(#|$)/.test(line) || Object.keys(parse(line)).length > 0) continue;
    // A line that sets nothing by itself may still be part of a value that spans several.
    if (isDeepStrictEqual(parse(lines.toSpliced(index, 1).join('\n')), variables))
      warn(`${place} was ignored. Write NAME=value, and close any quote.`);
  }
}
