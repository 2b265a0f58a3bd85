import type { AddCommand } from '../flags.js';
import { portNumber, runService, type ServiceFlags, serviceCommand } from '../service.js';

export const worker: AddCommand = (program, globals) => {
  serviceCommand(program, 'worker')
    .description("Run every tenant's due sessions, without the API")
    .option('--port <n>', 'serve /healthz, /readyz and /metrics on this port', portNumber)
    .action((file: string, flags: ServiceFlags) =>
      runService(globals, file, flags, (http, runtime) => {
        const { port, host, logLevel: level } = flags;
        return port === undefined ? undefined : http.serveProbes(runtime, { port, host, log: { level } });
      }),
    );
};
