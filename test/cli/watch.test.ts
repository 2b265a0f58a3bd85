import { renameSync, writeFileSync } from 'node:fs';
import type { ServerResponse } from 'node:http';
import { join } from 'node:path';
import { createClient } from 'perdure/client';
import { expect, test, vi } from 'vitest';
import { project } from '../support/cli.js';
import { loopback } from '../support/loopback.js';
import { PATIENTLY } from '../support/service.js';

const AGENT = `
  import { workflow } from 'perdure';
  import { words } from './words.ts';

  export default [
    workflow({ name: 'say', run: () => [...words, process.env.WORD].join(' ') }),
    workflow({ name: 'pay', run: (ctx, url) => ctx.step('charge', async () => (await fetch(url)).text()) }),
  ];
`;

async function watch(file: string, files: Record<string, string>) {
  const { dir, start } = project(files);
  const server = start('serve', file, '--watch', '--port', '0', '--grace-seconds', '0');
  const [, url = ''] = await server.shown(/Listening on (\S+)\n/);
  const client = createClient({ url });
  return {
    ...server,
    client,
    url,
    /** Saves as editors do, by rename, and waits for what is printed next. */
    async save(name: string, text: string, outcome = /"msg":"draining"/) {
      const from = server.output.stderr.length;
      writeFileSync(join(dir, 'saving~'), text);
      renameSync(join(dir, 'saving~'), join(dir, name));
      await vi.waitFor(() => expect(server.output.stderr.slice(from)).toMatch(outcome), PATIENTLY);
    },
    say: async () => (await (await client.start('say')).settled()).output,
    /** The children that have served, and still exist. */
    living: () =>
      [...new Set(server.output.stderr.match(/(?<="pid":)\d+/g))].filter((pid) => {
        try {
          return process.kill(Number(pid), 0);
        } catch {
          return false;
        }
      }),
  };
}

test('a change to an import or to .env is served on the same port, while a call of the old code finishes', async () => {
  const held: ServerResponse[] = [];
  const bank = await loopback((_request, response) => held.push(response));
  const { client, save, say, child, done, living } = await watch('agent.ts', {
    'agent.ts': AGENT,
    'words.ts': "export const words: string[] = ['one'];",
    '.env': 'WORD=red',
  });
  expect(await say()).toBe('one red');
  const payment = await client.start('pay', bank.url);
  await vi.waitFor(() => expect(held).toHaveLength(1), PATIENTLY);

  await save('words.ts', "export { words } from './more.mjs';", /more\.mjs.*does not exist[\s\S]*Still serving/);
  expect(await say()).toBe('one red');
  await save('more.mjs', "export const words = ['two'];");
  expect(await say()).toBe('two red');
  await save('words.ts', "export { words } from './late.js';", /late\.js.*does not exist[\s\S]*Still serving/);
  await save('late.ts', "export const words: string[] = ['two'];");
  await save('.env', 'WORD=blue');
  expect(await say()).toBe('two blue');

  held[0]?.end('paid');
  expect(await payment.settled()).toMatchObject({ status: 'completed', output: 'paid' });
  expect(bank.seen).toHaveLength(1);

  expect(living()).not.toEqual([]);
  child.kill('SIGTERM');
  expect((await done).status).toBe(0);
  expect(living()).toEqual([]);
});

test("a sub-agent's prompt file is watched, and a child does not outlive a supervisor that is killed", async () => {
  const { save, child, done, url } = await watch('lead.yaml', {
    'lead.yaml': 'model: openai/gpt-5\nagents: [team/helper.yaml]\n',
    'team/helper.yaml': 'model: openai/gpt-5\ndescription: Helps.\nprompt: { name: helper, file: helper.txt }\n',
    'team/helper.txt': 'Be brief.',
  });
  await save('team/helper.txt', 'Be kind.', /helper\.txt changed\. Reloading[\s\S]*"msg":"stopped"/);
  expect((await fetch(`${url}/readyz`)).status).toBe(200);

  child.kill('SIGKILL');
  // The output closes only once the last process that shares it has gone.
  expect((await done).stderr.match(/"msg":"stopped"/g)).toHaveLength(2);
});

test('a port that is taken ends the command', async () => {
  const { port } = await loopback();
  const { perdure } = project({ 'agent.yaml': 'model: openai/gpt-5\n' });
  const { status, stderr } = await perdure('serve', 'agent.yaml', '--watch', '--port', String(port));
  expect([status, stderr]).toEqual([2, expect.stringContaining(`Cannot listen on 127.0.0.1 port ${port}`)]);
});
