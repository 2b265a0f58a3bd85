import { CLI, type CliOptions, startProcess } from './cli.js';

/** For `vi.waitFor`, on a machine that may be busy. */
export const PATIENTLY = { timeout: 40_000, interval: 50 };

export interface LogLine {
  msg: string;
  sessionId?: string;
  sessionIds?: string[];
  reason?: string;
}

export interface ServiceOptions extends CliOptions {
  /** A program and its arguments, to run the command line through. */
  through?: string[];
}

/** Starts `perdure serve FILE` or `perdure worker FILE` on a free port, and does not wait for it. */
export function spawnService(command: 'serve' | 'worker', file: string, { through = [], ...options }: ServiceOptions) {
  const [program, ...args] = [...through, process.execPath, CLI, command, file, '--port', '0'];
  const started = startProcess(program, args, options);
  const lines = () => Object.values(started.output).flatMap((text) => text.split('\n').slice(0, -1));
  return {
    ...started,
    /** All that it has logged so far. */
    log: (): LogLine[] => lines().flatMap((line) => (line.startsWith('{') ? [JSON.parse(line)] : [])),
  };
}

/** As `spawnService`, once it listens. */
export async function startService(...args: Parameters<typeof spawnService>) {
  const service = spawnService(...args);
  const [, url] = await service.shown(/Listening on (\S+)\n/);
  return {
    ...service,
    url,
    readiness: async () => (await fetch(`${url}/readyz`)).status,
    /** How many sessions `/metrics` shows as held for this reason. */
    async held(reason: string) {
      const metrics = await (await fetch(`${url}/metrics`)).text();
      return Number(new RegExp(`^perdure_held_sessions\\{reason="${reason}"\\} (\\d+)$`, 'm').exec(metrics)?.[1]);
    },
    /** As an orchestrator does. */
    stop() {
      service.child.kill('SIGTERM');
      return service.done;
    },
  };
}

export type Service = Awaited<ReturnType<typeof startService>>;
