import { isUtf8 } from 'node:buffer';
import { realpathSync, statSync } from 'node:fs';
import { stat } from 'node:fs/promises';
import { z } from 'zod';
import { isRecord } from '../../kernel/json.js';
import { misconfigured } from '../../kernel/options.js';
import { decodeText } from '../../net/charset.js';
import { type Tool, type Toolkit, tool } from '../../tool/tool.js';
import { interruptible } from '../deadline.js';
import { count, KIT_OPTIONS, MEGABYTE, parseOptions, toolkit } from '../kit.js';
import type { FileToolsOptions } from '../options.js';
import { FileRoot, type Place } from './root.js';

const SUBJECT = 'fileTools';
const OPTIONS = {
  ...KIT_OPTIONS,
  root: z.string().min(1),
  write: z.boolean().default(false),
  hidden: z.boolean().default(false),
  maxBytes: count.default(10 * MEGABYTE),
};
const MOST_ENTRIES = 1000;
const MOST_MATCHES = 100;
const MATCH_CHARS = 300;
const REASONS: Record<string, string> = {
  ENOENT: 'does not exist',
  ENOTDIR: 'is not a folder, or lies under something that is not',
  EEXIST: 'lies under something that is not a folder',
  EACCES: 'is barred by its permissions',
};
const path = z.string().describe('From the top of the folder');

/** `files_read`, `files_list` and `files_search` under one folder, and with `write`, `files_write` and `files_edit`. */
export function fileTools(given: FileToolsOptions): Toolkit {
  const options = parseOptions(SUBJECT, given, OPTIONS);
  const { name = 'files', write } = options;
  if (!statSync(options.root, { throwIfNoEntry: false })?.isDirectory())
    throw misconfigured(SUBJECT, `"root" is ${options.root}, which is not a folder.`);
  const root = new FileRoot(realpathSync.native(options.root), options);
  return toolkit(SUBJECT, options, [...readingTools(name, root), ...(write ? writingTools(name, root) : [])]);
}

function readingTools(name: string, root: FileRoot): Tool[] {
  return [
    tool({
      name: `${name}_read`,
      description: 'Read a text file, or some of its lines.',
      input: z.object({ path, firstLine: count.default(1), lines: count.default(2000) }),
      effect: 'read',
      execute: (args) => at(root, args.path, async (file) => excerpt(await readText(root, file), args)),
    }),
    tool({
      name: `${name}_list`,
      description: 'List a folder. The names of folders end in a slash.',
      input: z.object({ path: path.default('.'), recursive: z.boolean().default(false) }),
      effect: 'read',
      execute: (args) => at(root, args.path, (folder) => list(root, folder, args.recursive)),
    }),
    tool({
      name: `${name}_search`,
      description: 'Find the lines that hold some text, in any case, in a file or all under a folder.',
      input: z.object({ text: z.string().min(1), path: path.default('.'), regex: z.boolean().default(false) }),
      effect: 'read',
      execute({ text, regex, path }, { signal }) {
        const pattern = new RegExp(regex ? text : text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&'), 'i');
        return at(root, path, (start) => search(root, start, pattern, signal));
      },
    }),
  ];
}

function writingTools(name: string, root: FileRoot): Tool[] {
  // The calls of one reply run at once, and two edits of one file would each undo the other.
  let queue: Promise<unknown> = Promise.resolve();
  function change(path: string, signal: AbortSignal, textFor: (file: Place) => Promise<string>): Promise<string> {
    const done = queue.then(() =>
      at(root, path, async (file) => {
        const text = await textFor(file);
        signal.throwIfAborted();
        await root.write(file, text);
        return `Wrote ${Buffer.byteLength(text)} bytes to ${file.shown}.`;
      }),
    );
    queue = done.catch(() => {});
    return done;
  }
  return [
    tool({
      name: `${name}_write`,
      description: 'Create or replace a text file, and any folders that it needs.',
      input: z.object({ path, content: z.string() }),
      effect: 'idempotent',
      execute: (args, { signal }) => change(args.path, signal, async () => args.content),
    }),
    tool({
      name: `${name}_edit`,
      description: 'Replace a passage that occurs exactly once in a file.',
      input: z.object({ path, oldText: z.string().min(1), newText: z.string() }),
      // The new passage may hold the old one, so a repeat could change the file again.
      effect: 'unsafe',
      execute: (args, { signal }) => change(args.path, signal, async (file) => edited(await root.read(file), args)),
    }),
  ];
}

/** The system's own messages would show where the root is. */
async function at(root: FileRoot, path: string, work: (place: Place) => Promise<string>): Promise<string> {
  const place = await root.locate(path);
  return work(place).catch((error: unknown) => {
    if (!isRecord(error) || !error.syscall) throw error;
    throw new Error(`${place.shown} ${REASONS[String(error.code)] ?? `cannot be used (${error.code})`}.`);
  });
}

async function readText(root: FileRoot, file: Place): Promise<string> {
  const text = decodeText(await root.read(file));
  if (text.includes('\0')) throw new Error(`${file.shown} is not text.`);
  return text;
}

function excerpt(text: string, { firstLine, lines }: { firstLine: number; lines: number }): string {
  const all = text.split(/(?<=\n)/);
  if (firstLine > all.length) throw new Error(`The file ends at line ${all.length}.`);
  const last = firstLine - 1 + lines;
  const rest = last < all.length ? `[Lines ${firstLine} to ${last} of ${all.length}.]` : '';
  return all.slice(firstLine - 1, last).join('') + rest;
}

async function list(root: FileRoot, folder: Place, deep: boolean): Promise<string> {
  const lines: string[] = [];
  for await (const { shown, isFolder, bytes } of root.walk(folder, deep)) {
    if (lines.length === MOST_ENTRIES) return `${lines.join('\n')}\n[There is more. List a folder further down.]`;
    lines.push(isFolder ? `${shown}/` : `${shown} (${bytes} bytes)`);
  }
  return lines.join('\n') || 'The folder is empty.';
}

async function search(root: FileRoot, start: Place, pattern: RegExp, signal: AbortSignal): Promise<string> {
  const found: string[] = [];
  for await (const file of (await stat(start.real)).isDirectory() ? root.walk(start, true) : [start]) {
    signal.throwIfAborted();
    // Folders, binary files and those over the limit are passed over, unless one was asked for by name.
    const text = await readText(root, file).catch((error) => (file === start ? Promise.reject(error) : ''));
    if (!text) continue;
    const matches = interruptible('The pattern takes too long. Make it simpler.', () =>
      text.split(/\r?\n/).flatMap((line, index) => {
        const column = line.search(pattern);
        const from = Math.max(0, column - MATCH_CHARS / 2);
        return column < 0 ? [] : `${file.shown}:${index + 1}: ${line.slice(from, from + MATCH_CHARS)}`;
      }),
    );
    found.push(...matches.slice(0, MOST_MATCHES + 1));
    if (found.length > MOST_MATCHES) return `${found.slice(0, MOST_MATCHES).join('\n')}\n[There are more matches.]`;
  }
  return found.join('\n') || 'Nothing was found.';
}

function edited(bytes: Buffer, { oldText, newText }: { oldText: string; newText: string }): string {
  if (!isUtf8(bytes)) throw new Error('Only a UTF-8 file can be edited. Write it whole instead.');
  const text = bytes.toString();
  // Models write plain line feeds, whatever they have read.
  const isCrlf = text.includes('\r\n') && !/(?<!\r)\n/.test(text);
  const fitted = (passage: string): string => (isCrlf ? passage.replace(/\r?\n/g, '\r\n') : passage);
  const passage = fitted(oldText);
  const start = text.indexOf(passage);
  if (start < 0) throw new Error('"oldText" is not in the file. Read it, and copy the passage exactly.');
  if (text.includes(passage, start + 1)) throw new Error('"oldText" occurs more than once. Give more of it.');
  return text.slice(0, start) + fitted(newText) + text.slice(start + passage.length);
}
