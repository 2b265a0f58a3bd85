import { EXIT } from './exit.js';

/** Aborts at the first Ctrl-C or SIGTERM, so that the command can finish in good order. A second ends the process. */
export function watchInterrupts(): AbortController {
  const controller = new AbortController();
  const interrupt = (): void => (controller.signal.aborted ? process.exit(EXIT.interrupted) : controller.abort());
  process.on('SIGINT', interrupt).on('SIGTERM', interrupt);
  return controller;
}
