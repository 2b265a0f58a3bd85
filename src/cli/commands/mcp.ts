import { finished } from 'node:stream/promises';
import { loadAgentFile } from '../agent-file.js';
import type { AddCommand } from '../flags.js';
import { withRuntime } from '../open.js';
import { reserveStdout, write } from '../output.js';
import { stopSignal } from '../service.js';

interface Flags {
  answers?: boolean;
  readOnly?: boolean;
  worker: boolean;
}

export const mcp: AddCommand = (program, globals) => {
  program
    .command('mcp')
    .description('Serve agents, sessions and boards to an IDE, over MCP on standard input and output')
    .argument('<file>', 'the agent file')
    .option('--answers', 'let the client answer requests, approvals included')
    .option('--read-only', 'offer only the tools that read, and run no sessions')
    .option('--no-worker', 'leave the running of sessions to other processes')
    .action(async (file: string, { answers = false, readOnly, worker }: Flags) => {
      reserveStdout();
      const { agents, config } = await loadAgentFile(file);
      const { serveMcp } = await import('../../server/mcp/stdio.js');
      const options = { ...config, agents, create: true, ...((readOnly || !worker) && { worker: false }) };
      await withRuntime(globals, options, async (tenant, { core }) => {
        // One tool's stray promise must not cut every other session's calls.
        process.on('unhandledRejection', (error) => core.report(error));
        const caller = { tenant: tenant.name, role: readOnly ? 'viewer' : 'operator' } as const;
        const server = serveMcp({ core, tenant, caller, answers }, process.stdin, write);
        await Promise.race([stopSignal(), finished(process.stdin).catch(() => {})]);
        await server.close();
      });
    });
};
