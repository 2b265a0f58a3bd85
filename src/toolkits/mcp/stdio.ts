import { statSync } from 'node:fs';
import { delimiter, dirname, join, resolve } from 'node:path';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { messageOf } from '../../kernel/errors.js';
import { packageFolder } from '../../kernel/package.js';
import type { Channel } from './link.js';
import type { McpServerOptions } from './options.js';

const KEPT_STDERR_CHARS = 2000;
const running = new Set<StdioClientTransport>();

// A server should end when its input closes, but one that is busy or careless does not.
process.once('exit', () => {
  for (const { pid } of running) {
    try {
      if (pid) process.kill(pid, 'SIGTERM');
    } catch {
      // It has ended already.
    }
  }
});

/** A server that runs as a child process. The transport passes it only a safe few of this process's variables. */
export function stdioChannel(command: string, { args = [], env = {}, cwd = '.' }: McpServerOptions): Channel {
  const folder = resolve(cwd);
  const transport = new StdioClientTransport({
    command,
    args: [...args],
    cwd: folder,
    env: { PATH: searchPath(folder), ...env },
    stderr: 'pipe',
  });
  let stderr = '';
  transport.stderr?.on('data', (chunk) => {
    stderr = (stderr + chunk).slice(-KEPT_STDERR_CHARS);
  });
  running.add(transport);
  return {
    transport,
    explain(error) {
      if (!statSync(folder, { throwIfNoEntry: false })?.isDirectory()) return `its folder, ${folder}, does not exist.`;
      if (error instanceof Error && 'code' in error && error.code === 'ENOENT') {
        const advice = /\s/.test(command) ? 'Put its arguments in "args".' : 'Install it, or give its path.';
        return `the command "${command}" is not in node_modules/.bin or on the PATH. ${advice}`;
      }
      return `${messageOf(error)}. ${stderr.trim() ? `It wrote:\n${stderr.trim()}` : 'It wrote no error.'}`;
    },
    async end() {
      await transport.close();
      running.delete(transport);
    },
  };
}

/** As for an npm script, with the running Node as a last resort for a server that starts with `env node`. */
function searchPath(folder: string): string {
  const starts = [folder, process.cwd(), packageFolder() ?? folder];
  const bins = starts.flatMap(withAncestors).map((each) => join(each, 'node_modules', '.bin'));
  return [...new Set([...bins, process.env.PATH, dirname(process.execPath)])].filter(Boolean).join(delimiter);
}

function withAncestors(folder: string): string[] {
  return dirname(folder) === folder ? [folder] : [folder, ...withAncestors(dirname(folder))];
}
