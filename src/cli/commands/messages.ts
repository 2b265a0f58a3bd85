import type { ChatMessage } from '../../features/chat/api.js';
import type { AddCommand } from '../flags.js';
import { withTenant } from '../open.js';
import { print, printJson } from '../output.js';
import { oneLine, paintFor, printable } from '../text.js';

export const messages: AddCommand = (program, globals) => {
  program
    .command('messages')
    .description("Show a session's conversation, as a chat's page gets it")
    .argument('<session>')
    .action(async (id: string) => {
      const all = await withTenant(globals, (sessions) => sessions.session(id).messages());
      if (globals.json) return printJson(all);
      const paint = paintFor(process.stdout);
      for (const { role, parts, metadata } of all) {
        const lines = [...parts.flatMap(linesOf), ...(metadata?.error ? [`[${oneLine(metadata.error)}]`] : [])];
        print(`${paint.bold(role)}\n${lines.join('\n')}\n`);
      }
    });
};

function linesOf(part: ChatMessage['parts'][number]): string[] {
  if (part.type === 'text') return [printable(part.text)];
  if (part.type === 'file') return [`[${oneLine(part.filename ?? part.mediaType)}]`];
  if ('toolCallId' in part) return [`[${oneLine(part.type.slice('tool-'.length))}: ${part.state}]`];
  return 'data' in part ? [`[${oneLine(JSON.stringify(part.data))}]`] : [];
}
