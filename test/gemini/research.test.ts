import { GoogleGenAI } from '@google/genai';
import { type GeminiAgentOptions, geminiAgent } from 'perdure/gemini';
import { describe, expect, test } from 'vitest';
import { FILES, PDF, PNG, restarting } from '../outside/restarting.js';
import { eventOf, eventsOf } from '../support/runtime.js';
import { interactions, refuse } from './service.js';

const AGENT = 'deep-research-x';
const PLANNING = { agent_config: { type: 'deep-research', collaborative_planning: true } } as const;
const CHART = { type: 'image', data: PNG, mime_type: 'image/png' };

/** Each job says which it is, and whether it planned. */
async function openGoogle() {
  const google = await interactions();
  google.eachJob((job) => job.say(`${job.plans ? 'Plan' : 'Report'} of ${job.id}.`));
  return { ...google, starts: () => google.jobs.map(({ request }) => request) };
}

async function setUp(options: Partial<GeminiAgentOptions> = {}) {
  const google = await openGoogle();
  const settings = { name: 'research', agent: AGENT, apiKey: 'dummy-key', baseUrl: google.url, pollSeconds: 0.03 };
  return { google, ...restarting(() => geminiAgent({ ...settings, ...options })) };
}

test("with files, a revised plan and a follow-up, Google is sent what the bare SDK's caller sends", async () => {
  const bare = await openGoogle();
  const client = new GoogleGenAI({ apiKey: 'dummy-key', vertexai: false, httpOptions: { baseUrl: bare.url } });
  let previous: string | undefined;
  async function ask(input: unknown, planning: boolean) {
    const agent_config = { type: 'deep-research', collaborative_planning: planning };
    const fields = { agent: AGENT, background: true, store: true, stream: false, previous_interaction_id: previous };
    previous = (await client.interactions.create({ ...fields, agent_config, input } as never)).id;
    return (await client.interactions.get(previous)).output_text;
  }
  const approval = 'The plan is approved. Carry out the research, and report in the language of my request.';
  const contents = [
    { type: 'text', text: 'Why?' },
    CHART,
    { type: 'document', data: PDF, mime_type: 'application/pdf' },
    { type: 'image', uri: 'https://files.test/cat' },
  ];
  const plans = [await ask(contents, true), await ask('Less history.', true)];
  const reports = [await ask(approval, false)];
  plans.push(await ask('And?', true));
  reports.push(await ask(approval, false));

  const { google, send, answer, asked, session } = await setUp({ request: PLANNING });
  await send([{ type: 'text', text: 'Why?' }, ...FILES]);
  await answer({ decision: 'approve', args: { changes: 'Less history.' } });
  const first = await answer({ decision: 'approve' });
  await send('And?');
  const second = await answer({ decision: 'approve' });

  expect(google.starts()).toEqual(bare.starts());
  expect(asked).toMatchObject(plans.map((plan) => ({ kind: 'approval', tool: 'plan', args: { plan } })));
  expect([first.output, second.output]).toEqual(reports);
  expect(second.usage).toMatchObject({ steps: 5, inputTokens: 5000 });
  const said = (await eventsOf(session(), 'model.delta')).map(({ data }) => data.text).join('');
  expect(said).toBe([plans[0], plans[1], reports[0], plans[2], reports[1]].join(''));
  expect(await eventsOf(session(), 'turn.kept')).toHaveLength(5);
});

describe('a report', () => {
  test('has all its text, its charts and its sources', async () => {
    const { google, send, session } = await setUp();
    const cite = (url: string, title: string) => ({ type: 'url_citation', url, title, start_index: 6, end_index: 12 });
    google.eachJob((job) => {
      job.say('Cafés grew. See https://a.test/1', [cite('https://a.test/1', 'A'), cite('https://b.test/(2)', '[B]')]);
      job.begin({ type: 'code_execution_call' });
      job.show(CHART);
      job.say('Then they fell.', [{ type: 'file_citation', file_name: 'q3.pdf', page_number: 4 }]);
      job.show({ type: 'image', uri: 'https://c.test/3.png' });
    });
    expect(String((await send('Why?')).output).split('\n\n')).toEqual([
      'Cafés grew. See https://a.test/1',
      '![image](image-1-1-1.png)',
      'Then they fell.',
      '![image](https://c.test/3.png)',
      'Sources:',
      '- [\\[B\\]](https://b.test/%282%29)\n- q3.pdf, page 4',
    ]);
    const files = (await eventsOf(session(), 'gemini.file')).map(({ data }) => data);
    expect(files).toEqual([{ filename: 'image-1-1-1.png', mediaType: 'image/png', data: PNG }]);
    const [{ data }] = await eventsOf(session(), 'look.completed');
    expect(Object(data.result).citations[0]).toMatchObject({ url: 'https://a.test/1', passage: ' grew.' });
  });

  test('of an agent that talks as it works is its last message, and one in JSON stays JSON', async () => {
    const { google, send } = await setUp({ agent: 'antigravity-x' });
    google.eachJob((job) => {
      job.say('Let me look.');
      job.begin({ type: 'code_execution_call' });
      if (job.id === 'job2') return job.say('{"n":1}', [{ type: 'url_citation', url: 'https://a.test/' }]);
      job.say('Here:');
      job.show(CHART);
      job.say('It rose.');
    });
    expect((await send('Plot it')).output).toBe('Here:\n\n![image](image-1-1-1.png)\n\nIt rose.');
    expect((await send('Count it')).output).toBe('{"n":1}');
  });
});

describe('a plan', () => {
  test('that is denied starts no research, and the next message goes on from it', async () => {
    const { google, send, answer } = await setUp({ request: PLANNING });
    await send('Why?');
    const denied = { status: 'failed', error: { code: 'denied' }, output: 'Plan of job1.' };
    expect(await answer({ decision: 'deny' })).toMatchObject(denied);
    await send('Shorter.');
    expect(google.starts()).toMatchObject([{}, { ...PLANNING, input: 'Shorter.', previous_interaction_id: 'job1' }]);
  });

  test('may need two people', async () => {
    const { google, send, answer } = await setUp({ request: PLANNING, tools: { plan: { approvals: 2 } } });
    await send('Why?');
    expect((await answer({ decision: 'approve', by: 'ada' })).requests).toMatchObject([{ approvedBy: ['ada'] }]);
    expect(google.jobs).toHaveLength(1);
    expect((await answer({ decision: 'approve', by: 'bob' })).output).toBe('Report of job2.');
  });

  test('can be rewritten as it is approved, but other arguments start nothing', async () => {
    const { google, send, answer } = await setUp({ request: PLANNING });
    await send('Why?');
    expect((await answer({ decision: 'approve', args: { plan: 'Ask Ann.' } })).output).toBe('Report of job2.');
    expect(google.starts()[1].input).toMatch(/Ask Ann\..*approved/s);
    await send('And?');
    await expect(answer({ decision: 'approve', args: { change: 'Less.' } })).rejects.toThrow('"changes"');
    expect(google.jobs).toHaveLength(3);
  });

  test('needs no person if a rule says so, and a cancel then stops the research', async () => {
    const { google, restart } = await setUp({ request: PLANNING, tools: { plan: { approval: false } } });
    const finish = google.hooks.started;
    google.hooks.started = (job, response) =>
      job.plans
        ? finish(job, response)
        : response.setHeader('content-type', 'application/json').end(JSON.stringify(job));
    const session = await (await restart()).start('research', 'Why?');
    await eventOf(session, 'wait.started');
    await session.cancel();
    await google.until(() => google.jobs[1].status === 'cancelled');
    expect(google.jobs.map(({ status }) => status)).toEqual(['completed', 'cancelled']);
  });

  test('is not asked about if its job started before planning was turned on', async () => {
    const options: Partial<GeminiAgentOptions> = {};
    const { google, restart, session } = await setUp(options);
    google.hooks.before = ({ method }, response) => method === 'GET' && refuse(response, 503);
    await eventOf(await (await restart()).start('research', 'Why?', { id: 's' }), 'wait.started');
    options.request = PLANNING;
    await restart();
    google.hooks.before = () => false;
    expect(await session().settled()).toMatchObject({ status: 'completed', output: 'Report of job1.' });
  });

  test('that Google forgot while it waited is told again, with the input and its files', async () => {
    const { google, send, answer } = await setUp({ request: PLANNING });
    await send([{ type: 'text', text: 'Why?' }, FILES[0]]);
    google.expired.add('job1');
    expect((await answer({ decision: 'approve' })).output).toBe('Report of job2.');
    const told = { text: expect.stringMatching(/Plan of job1\..*approved/s) };
    expect(google.starts()[1].input).toMatchObject([{ text: 'Why?' }, CHART, told]);
  });
});

describe('a conversation that Google has forgotten', () => {
  test.each([404, 400])('and refuses with %i starts afresh with a recap, and goes on from there', async (status) => {
    const { google, send } = await setUp();
    await send([{ type: 'text', text: 'Why?' }, FILES[1]]);
    google.expired.add('job1');
    google.hooks.before = ({ body }, response) => body.includes('"job1"') && refuse(response, status);
    expect([(await send('And?')).output, (await send('So?')).output]).toEqual(['Report of job2.', 'Report of job3.']);
    expect(google.starts().map((start) => start.previous_interaction_id)).toEqual([undefined, undefined, 'job2']);
    expect(google.starts()[1].input).toMatch(/User: Why\?\n\[A file .*q 3\.pdf\]\nYou: Report of job1\..*And\?$/s);
  });

  test('keeps its environment while that lasts, and is told when it has gone', async () => {
    const { google, send } = await setUp({ request: { environment: 'remote' } });
    await send('Build');
    google.expired.add('job1');
    await send('Test');
    google.expired.add('env-job1');
    await send('Ship');
    expect(google.starts().map(({ environment }) => environment)).toEqual(['remote', 'env-job1', 'remote']);
    expect(google.starts()[2].input).toMatch(/have expired.*User: Build.*User: Test.*Ship$/s);
  });
});

test('a file that Google refuses fails only its own turn, and a path is refused before it is stored', async () => {
  const { google, send } = await setUp();
  await send('Why?');
  const { error } = await send([{ type: 'file', data: 'UEsDBA==', mediaType: 'application/zip' }]);
  expect(error).toMatchObject({ code: 'step_failed', message: expect.stringContaining('Bad content.') });
  await expect(send([{ type: 'image', data: './cat.png' }])).rejects.toThrow('read it first');
  expect((await send('And?')).status).toBe('completed');
  expect(google.seen.filter(({ method }) => method === 'POST')).toHaveLength(3);
  expect(google.starts()[1]).toMatchObject({ input: 'And?', previous_interaction_id: 'job1' });
});
