// Follows the manual's two walkthroughs as a reader would. The agent, the commands and the output to expect all come from
// the pages' own code blocks.
import { spawnSync } from 'node:child_process';
import { mkdirSync, readFileSync, symlinkSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { expect, test } from 'vitest';
import { CLI, project, startProcess } from './support/cli.js';
import { need } from './support/needs.js';
import { type Service, startService } from './support/service.js';

const URL_ON_THE_PAGE = 'http://127.0.0.1:7700';

/** The agent file and the commands that a page has between two of its headings. A `text` block is a command's output. */
function walkthrough(page: string, from: string, until: string) {
  const text = readFileSync(join(import.meta.dirname, '../docs', page), 'utf8');
  const [start, end] = [from, until].map((heading) => text.indexOf(`\n## ${heading}\n`));
  expect([start, end], `${page} has the headings "${from}" and "${until}"`).not.toContain(-1);
  const blocks = [...text.slice(start, end).matchAll(/^```(\w+)\n(.*?)\n```$/gms)];
  const code = blocks.find(([, language]) => language === 'ts')?.[2] ?? '';
  const commands = blocks.flatMap(([, language, command], index) => {
    const [, nextLanguage, output] = blocks[index + 1] ?? [];
    return language === 'sh' ? { command, output: nextLanguage === 'text' ? output : undefined } : [];
  });
  return { code, commands };
}

/** Matches the output that a page shows. Times and idempotency keys may differ, and `…` stands for any text. */
function asShown(output: string) {
  const pattern = output
    .replace(/[.*+?^${}()|[\]\\]/g, '\\$&')
    .replace(/\d\d:\d\d:\d\d/g, '[\\d:]{8}')
    .replace(/[0-9a-f]{32}/g, '[0-9a-f]{32}')
    .replace(/^…$/gm, '[^]*')
    .replaceAll('…', '.*');
  return new RegExp(`^${pattern}\\n?$`);
}

/** A project in which `perdure` is the built command line, linked as npm would link it, and a shell to use there. */
function installed(files: Record<string, string>) {
  const { dir } = project(files);
  const bin = join(dir, 'node_modules/.bin');
  mkdirSync(bin, { recursive: true });
  symlinkSync(CLI, join(bin, 'perdure'));
  // The hints that the command line prints depend on whether npx started it, and npx may have started these tests.
  const env = { PATH: `${bin}${delimiter}${process.env.PATH}`, npm_command: undefined };
  const shell = (command: string) => startProcess('sh', ['-c', `exec 2>&1\n${command}`], { cwd: dir, env }).done;
  return { dir, shell };
}

test("the tutorial's agent is served, waits through a restart, and refunds once when approved", async (context) => {
  need(context, spawnSync('curl', ['--version']).status === 0, 'curl is not on the PATH');
  const { code, commands } = walkthrough('tutorial.md', 'Write the agent', 'Switch to a real model');
  const { dir, shell } = installed({ 'agent.ts': code });
  const servers: Service[] = [];

  for (const { command, output } of commands) {
    const server = servers.at(-1);
    if (command === 'perdure serve agent.ts') {
      servers.push(await startService('serve', 'agent.ts', { cwd: dir }));
      continue;
    }
    // Here the page tells the reader in words to stop the server.
    if (command === 'perdure show s1') {
      server?.child.kill('SIGKILL');
      await server?.done;
    }
    const { status, stdout } = await shell(command.replaceAll(URL_ON_THE_PAGE, String(server?.url)));
    expect(status, `${command}\n${stdout}`).toBe(0);
    if (output) expect(stdout, command).toMatch(asShown(output));
  }

  expect(servers.map(({ child }) => child.signalCode)).toEqual(['SIGKILL', null]);
  expect(readFileSync(join(dir, 'refunds.txt'), 'utf8')).toBe('A17 2500\n');
});

test('the worked crash leaves the log that its page shows, and one charge', async () => {
  const { code, commands } = walkthrough('crash.md', 'The agent', 'What would differ for another tool');
  const { dir, shell } = installed({ 'crash.ts': code });

  for (const { command, output } of commands) {
    // The next worker has to wait out the lease of the one that dies.
    const { stdout } = await shell(command.replace('CRASH=1', '$& PERDURE_LEASE_MS=2000'));
    if (output) expect(stdout, command).toMatch(asShown(output));
  }

  expect(readFileSync(join(dir, 'ledger.txt'), 'utf8')).toMatch(/^1200 \w+\n$/);
});
