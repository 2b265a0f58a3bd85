// Agents for an app to bundle. They import every entry point that needs no peer, and use what is loaded late or by path.
import { writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { agent, schedule, tool, workflow } from 'perdure';
import { createClient } from 'perdure/client';
import { readDataset } from 'perdure/evals';
import { loadAgents } from 'perdure/files';
import { sandboxTools } from 'perdure/sandbox';
import { scriptedModel } from 'perdure/testing';
import { httpTools, mcpTools, slackTools, sqlTools } from 'perdure/toolkits';
import { z } from 'zod/mini';

function write(name, content) {
  const path = join(/* turbopackIgnore: true */ tmpdir(), name);
  writeFileSync(path, content);
  return path;
}

/** An agent whose output is the result of one call. */
function caller(name, tools, call, args) {
  return agent({ name, tools: [tools], model: scriptedModel([{ tool: call, args }, ({ results }) => results[0]]) });
}

/** `site` is a server of the test's, and `tmpdir()` a folder of the test's. */
export function agentsFor(site) {
  const greet = tool({
    name: 'greet',
    description: 'Greet.',
    input: z.object({ name: z.string() }),
    execute: ({ name }) => `Hello, ${name}`,
  });
  const greeter = agent({
    name: 'greeter',
    forUsers: true,
    tools: [greet],
    guardrails: [{ redact: ['email'] }],
    model: scriptedModel([({ input }) => ({ tool: 'greet', args: { name: input } }), ({ results }) => results[0]]),
  });
  const reader = workflow({
    name: 'reader',
    run: (ctx) =>
      ctx.step('read', async () => {
        const yaml = Buffer.from('\ufeffname: from-yaml\nmodel: openai/gpt-5\n', 'utf16le');
        const { agents } = await loadAgents(write('agent.yaml', yaml));
        const [{ input }] = await readDataset(write('cases.csv', 'input\nfrom-csv\n'));
        return [agents[0].name, input, typeof createClient({ url: site }).start];
      }),
  });
  const slack = slackTools({ token: 'xoxb-dummy', apiUrl: site, channels: { team: 'C0123456789' } });
  return [
    greeter,
    reader,
    schedule({ name: 'yearly', cron: '0 7 29 2 *', agent: greeter, input: 'year' }),
    agent({ name: 'provided', model: 'compat/m' }),
    caller('fetcher', httpTools({ hosts: [new URL(site).host] }), 'http_get', { url: site }),
    caller('spawner', mcpTools({ absent: { command: process.execPath, args: ['--eval', 'process.exit(7)'] } }), 'any'),
    caller('slacker', slack, 'slack_read', { channel: 'team' }),
    caller('coder', sandboxTools({ backend: 'quickjs' }), 'run_code', {
      language: 'javascript',
      code: 'console.log(6 * 7)',
    }),
    caller('querier', sqlTools({ db: write('empty.db', '') }), 'sql_query', { sql: 'select 6 * 7' }),
  ];
}
