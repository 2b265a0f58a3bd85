import { isUtf8 } from 'node:buffer';
import { z } from 'zod';
import { PerdureError } from '../../kernel/errors.js';
import type { CallFiles } from '../workspace/call-files.js';
import { type Name, type Node, textOf, walk } from '../workspace/tree.js';

const MOST_TEXT_BYTES = 10 * 1024 * 1024;
const MOST_LISTED = 500;

/** A tool on the stored files alone. It takes no sandbox, and touches no disk. */
export interface FileTool<Args = unknown> {
  name: string;
  description: string;
  input: z.ZodType<Args>;
  run(args: Args, files: CallFiles): string | Promise<string>;
}

const path = z.string().describe('Relative to the workspace.');

const fileTool = <Args>(definition: FileTool<Args>): FileTool<Args> => definition;

export const FILE_TOOLS: readonly FileTool[] = [
  fileTool({
    name: 'read_file',
    description: 'Read a text file in the workspace, or some of its lines.',
    input: z.object({
      path,
      firstLine: z.int().positive().optional().describe('Counts from 1.'),
      lines: z.int().positive().optional(),
    }),
    async run({ path, firstLine = 1, lines = Number.POSITIVE_INFINITY }, files) {
      const all = (await textIn(files, path)).split(/(?<=\n)/);
      if (firstLine > all.length) throw refuse(path, `has only ${all.length} lines`);
      return all.slice(firstLine - 1, firstLine - 1 + lines).join('');
    },
  }),
  fileTool({
    name: 'write_file',
    description: 'Create or replace a text file in the workspace, with any folders that it needs.',
    input: z.object({ path, content: z.string() }),
    async run({ path, content }, files) {
      await files.write(path, Buffer.from(content));
      return `Wrote ${path}.`;
    },
  }),
  fileTool({
    name: 'edit_file',
    description: 'Replace text in a file in the workspace. The old text must occur exactly once, unless "all" is true.',
    input: z.object({ path, oldText: z.string().min(1), newText: z.string(), all: z.boolean().optional() }),
    async run({ path, oldText, newText, all }, files) {
      const parts = (await textIn(files, path)).split(oldText);
      const found = parts.length - 1;
      if (found === 0) throw refuse(path, 'does not hold that text. Read it, and copy the text exactly');
      if (found > 1 && !all) throw refuse(path, `holds that text ${found} times. Give more of it, or set "all"`);
      if (found * (newText.length - oldText.length) > MOST_TEXT_BYTES) throw refuse(path, 'would grow past 10 MB');
      await files.write(path, Buffer.from(parts.join(newText)));
      return `Edited ${path} in ${found === 1 ? 'one place' : `${found} places`}.`;
    },
  }),
  fileTool({
    name: 'list_files',
    description: 'List the files under a folder of the workspace, with their sizes in bytes.',
    input: z.object({ path: path.optional() }),
    run({ path = '.' }, files) {
      const { node, path: found } = files.find(path);
      if (node?.kind !== 'folder') throw refuse(path, 'is not a folder');
      const all = [...walk(node, found)].filter(({ path }) => !path.slice(found.length, -1).includes('.git'));
      const shallowest = new Set(all.toSorted((a, b) => a.path.length - b.path.length).slice(0, MOST_LISTED));
      const lines = all.filter((each) => shallowest.has(each)).map(({ path, node }) => lineOf(path, node));
      if (all.length > lines.length) lines.push(`[${all.length - lines.length} more. List a folder to see them.]`);
      return lines.join('\n') || 'It is empty.';
    },
  }),
];

async function textIn(files: CallFiles, path: string): Promise<string> {
  const { node } = files.find(path);
  if (node?.kind !== 'file') throw refuse(path, node ? 'is a folder' : 'does not exist');
  if (node.size > MOST_TEXT_BYTES) throw refuse(path, 'is larger than 10 MB. Use a command on it');
  const data = await files.read(node);
  if (!isUtf8(data)) throw refuse(path, 'is not UTF-8 text. Use a command on it');
  return data.toString();
}

function lineOf(path: readonly Name[], node: Node): string {
  const shown = (name: Name): string => textOf(name).replace(/\p{Cc}/gu, (each) => JSON.stringify(each).slice(1, -1));
  const name = shown(path.join('/'));
  if (node.kind === 'link') return `${name} -> ${shown(node.target)}`;
  return node.kind === 'folder' ? `${name}/` : `${name} (${node.size})`;
}

function refuse(path: string, problem: string): PerdureError {
  return new PerdureError('invalid_input', `${JSON.stringify(path)} ${problem}.`);
}
