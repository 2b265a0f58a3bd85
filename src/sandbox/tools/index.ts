import { z } from 'zod';
import { isPerdureError, PerdureError } from '../../kernel/errors.js';
import { WORKSPACE_MEMO } from '../../store/contents/contents.js';
import { type Tool, type ToolCall, type ToolOptions, tool } from '../../tool/tool.js';
import type { Command, SandboxBackend, SandboxSpec } from '../backend.js';
import { MB } from '../limits.js';
import { SandboxPool } from '../pool.js';
import { sandboxSpec } from '../spec.js';
import { CallFiles } from '../workspace/call-files.js';
import { backendOf } from './backend.js';
import { FILE_TOOLS } from './files.js';
import { checkApprovals, checkToolsOptions, type SandboxToolsOptions, seedOf } from './options.js';
import { type CommandOutput, runCommand } from './run.js';

type Plan<Args> = Omit<ToolOptions<Args>, 'approval'>;
type Run = (command: Command, call: ToolCall) => Promise<CommandOutput>;

/** Tools that run commands and code in a sandbox, and read and change the session's workspace. */
export function sandboxTools(options: SandboxToolsOptions = {}): Tool[] {
  checkToolsOptions(options);
  const { backend: _, kubernetes: __, seed, maxFiles = 100_000, name, approval = false, ...sizes } = options;
  const backend = backendOf(options);
  const spec = sandboxSpec(sizes);
  const settings = { limits: { bytes: spec.limits.diskMb * MB, files: maxFiles }, seed: seed && seedOf(seed) };
  const prefix = name === undefined ? '' : `${name}_`;

  // A pool starts nothing until it is used, so the tools can serve another runtime after this one has closed.
  let pool = new SandboxPool({ ...sizes, backend });
  let closing: Promise<unknown> | undefined;
  const close = async (): Promise<void> => {
    closing = Promise.all([closing, pool.close()]);
    pool = new SandboxPool({ ...sizes, backend });
    await closing;
  };

  const run: Run = async (command, call) => {
    const sandboxes = { pool, memo: `perdure.${prefix}sandbox` };
    return runCommand(sandboxes, await CallFiles.open(call, settings), call, { ...command, signal: call.signal });
  };
  const fileTools = FILE_TOOLS.map(
    ({ run, ...rest }): Plan<unknown> => ({
      ...rest,
      effect: 'read',
      execute: async (args, call) => run(args, await CallFiles.open(call, settings)),
    }),
  );
  const tools = [...commandTools(backend, spec, run), ...fileTools].map((each): Tool => {
    const full = prefix + each.name;
    const asks = typeof approval === 'boolean' ? approval : approval.includes(full);
    return {
      ...tool({ ...outlastingOutages(each), name: full, approval: asks }),
      lane: WORKSPACE_MEMO,
      close,
    };
  });
  checkApprovals(
    options,
    tools.map((each) => each.name),
  );
  return tools;
}

/**
 * Without a network a command changes nothing but the workspace, and that only when its result commits. So to the
 * world it is a `read`: it runs again after a crash, and freely in a fork.
 */
function commandTools(backend: SandboxBackend, { limits, network }: SandboxSpec, run: Run): Plan<unknown>[] {
  const reach = { effect: network ? 'unsafe' : 'read', untrusted: network !== undefined } as const;
  const notes = [
    'It starts in the workspace, whose files are kept between calls.',
    backend.keepsProcesses ? 'Processes and variables usually last until the next call too.' : 'Nothing else is kept.',
    network ? 'The network is reached through a proxy, which allows only some hosts.' : 'There is no network.',
  ].join(' ');
  const timeoutSeconds = z.number().positive().optional().describe(`At most ${limits.timeoutSeconds}, the default.`);
  const languages = backend.languages.filter((language) => language !== 'shell');

  const shell: Plan<{ command: string; timeoutSeconds?: number }> = {
    ...reach,
    name: 'shell',
    description: `Run a shell command in a sandbox. ${notes}`,
    input: z.object({ command: z.string(), timeoutSeconds }),
    execute: ({ command, timeoutSeconds }, call) => run({ language: 'shell', source: command, timeoutSeconds }, call),
  };
  const runCode: Plan<{ language: Command['language']; code: string; timeoutSeconds?: number }> = {
    ...reach,
    name: 'run_code',
    description: `Run a program in a sandbox, and get what it prints. ${notes}`,
    input: z.object({ language: z.enum(languages), code: z.string(), timeoutSeconds }),
    execute: ({ language, code, timeoutSeconds }, call) => run({ language, source: code, timeoutSeconds }, call),
  };
  return [...(backend.languages.includes('shell') ? [shell] : []), ...(languages.length > 0 ? [runCode] : [])];
}

/** A call that is safe to repeat is tried again if the store or the sandbox was away, as that is no fault of the model's. */
function outlastingOutages(options: Plan<unknown>): Plan<unknown> {
  if (options.effect !== 'read') return options;
  const execute = async (args: unknown, call: ToolCall): Promise<unknown> => {
    try {
      return await options.execute(args, call);
    } catch (error) {
      const away = isPerdureError(error, 'store_unavailable') || isPerdureError(error, 'closed');
      throw away ? new PerdureError('outcome_unknown', error.message) : error;
    }
  };
  return { ...options, execute };
}
