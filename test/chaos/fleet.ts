import { EventEmitter, once } from 'node:events';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { startProcess } from '../support/cli.js';

/** Worker processes, and all that they have reported. */
export class Fleet {
  readonly workers: ReturnType<Fleet['spawn']>[] = [];
  readonly errors: { code?: string; message: string }[] = [];
  /** What workers printed as they ended without being killed. */
  readonly deaths: string[] = [];

  constructor(
    readonly settings: object,
    readonly script = 'worker.mjs',
  ) {}

  /** Starts a worker in this place, and waits until it works. */
  async start(place: number) {
    this.workers[place] = this.spawn();
    await this.workers[place].next('ready');
  }

  private spawn() {
    const script = join(import.meta.dirname, this.script);
    const { child, done } = startProcess(process.execPath, [script, JSON.stringify(this.settings)]);
    const reports = new EventEmitter();
    createInterface({ input: child.stdout }).on('line', (line) => {
      const report = JSON.parse(line);
      if (report.type === 'error') this.errors.push(report);
      else reports.emit(report.type, report);
    });
    const ended = done.then(({ signal, stderr }) => {
      if (signal !== 'SIGKILL') this.deaths.push(stderr);
      return stderr;
    });
    return {
      pid: child.pid,
      ended,
      signal: (signal: NodeJS.Signals) => child.kill(signal),
      /** The next report of this type. */
      async next(type: string) {
        const report = await Promise.race([once(reports, type), ended]);
        if (typeof report === 'string') throw new Error(`A worker ended before it was ${type}:\n${report}`);
        return report[0];
      },
    };
  }
}
