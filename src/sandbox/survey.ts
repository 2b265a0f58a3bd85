import { messageOf } from '../kernel/errors.js';
import type { Command, SandboxBackend } from './backend.js';
import { sandboxSpec } from './spec.js';

const TRIALS: Command[] = [
  { language: 'shell', source: 'ls -d /workspace' },
  { language: 'javascript', source: "console.log('/workspace')" },
];

/** Runs a command in a new sandbox, and gives what went wrong, if anything did. */
export async function problemWith(backend: SandboxBackend): Promise<string | undefined> {
  try {
    const sandbox = await backend.create(sandboxSpec());
    try {
      const trial = TRIALS.find(({ language }) => backend.languages.includes(language));
      const result = trial && (await sandbox.run(trial));
      if (!result || result.stdout === '/workspace\n') return undefined;
      const advice = backend.name === 'gvisor' ? ' Install a newer runsc, or busybox to stand in for ls.' : '';
      return `It starts, but a trial failed (${result.exceeded?.message ?? result.stderr.trim()}).${advice}`;
    } finally {
      await sandbox.destroy();
    }
  } catch (error) {
    return messageOf(error);
  }
}
