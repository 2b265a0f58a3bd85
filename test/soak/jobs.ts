// The kinds of work. Each drives a server over HTTP, and throws unless its sessions end as they should.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { get, type IncomingMessage } from 'node:http';
import type { Client, Session } from 'perdure/client';
import { type Move, plan } from './world.js';

export interface Job {
  /** The id of its first session, and the start of any other's. */
  id: string;
  url: string;
  client: Client;
  signal: AbortSignal;
  /** Names a payment that the bank must have had exactly once by the end of the soak. */
  owed(name?: string): string;
}

const call = (tool: string, args: object): Move => ({ tool, args });
const charge = (reference: string) => call('charge', { reference });
const refund = (reference: string) => call('refund', { reference });

async function ends({ signal }: Job, session: Session, status: string, output?: string) {
  const state = await session.settled({ signal });
  assert.equal(state.status, status, `${session.id} is ${state.status}, not ${status}. ${state.error?.message ?? ''}`);
  if (output) assert.ok(JSON.stringify(state.output).includes(output), `It gave ${JSON.stringify(state.output)}.`);
  return state;
}

async function answer(job: Job, session: Session, kind: string, reply: Parameters<Session['answer']>[1]) {
  const [request] = (await ends(job, session, 'waiting')).requests;
  assert.equal(request?.kind, kind);
  await session.answer(request.id, reply);
}

/** Follows a log to the first event of a type, and checks that it has no gap. */
async function follow({ signal }: Job, session: Session, type: string) {
  let seq = 0;
  for await (const event of session.events({ follow: true, signal })) {
    assert.equal(event.seq, ++seq);
    if (event.type === type) return event;
  }
  throw new Error(`The log of ${session.id} did not reach ${type}.`);
}

/** Opens a stream, reads nothing of it, and gives the function that resets its socket. */
async function rudeReader({ url, signal }: Job, id: string) {
  const headers = { accept: 'text/event-stream' };
  const request = get(`${url}/v1/sessions/${id}/events`, { headers, agent: false }).on('error', () => {});
  const [response]: IncomingMessage[] = await once(request, 'response', { signal });
  assert.equal(response.statusCode, 200);
  return () => response.on('error', () => {}).socket.resetAndDestroy();
}

/** `shell` and `python` need the agents of those names, which a machine may lack. */
export const JOBS: Record<string, (job: Job) => Promise<unknown>> = {
  async conversation(job) {
    const session = await job.client.start('clerk', plan(charge(job.owed('a')), charge(job.owed('b'))), { id: job.id });
    await session.send(plan(charge(job.owed('c'))));
    await ends(job, session, 'completed', `paid ${job.id}/c`);
    await job.client.trace(job.id);
    await job.client.remove(job.id);
  },

  async approvals(job) {
    const moves = [refund(job.owed()), refund('denied'), call('ask_person', { question: 'Which colour?' })];
    const session = await job.client.start('clerk', plan(...moves), { id: job.id });
    await answer(job, session, 'approval', { decision: 'approve' });
    await answer(job, session, 'approval', { decision: 'deny' });
    await answer(job, session, 'question', { decision: 'reply', value: 'Green' });
    await ends(job, session, 'completed', 'Green');
  },

  async children(job) {
    const input = {
      reference: job.owed(),
      sleepMs: 500,
      plans: ['a', 'b'].map((name) => plan(charge(job.owed(name)))),
    };
    await ends(job, await job.client.start('order', input, { id: job.id }), 'completed', `paid ${job.id}/b`);
  },

  async forks(job) {
    const session = await job.client.start('clerk', plan(charge(job.owed())), { id: job.id });
    const { seq } = await follow(job, session, 'model.completed');
    await ends(job, session, 'completed');
    const fork = await session.fork({ id: `${job.id}-b`, at: seq, effects: 'recorded' });
    await ends(job, fork, 'completed', `paid ${job.id}`);
    await job.client.remove(job.id);
    const second = await fork.fork({ id: `${job.id}-c`, input: plan(charge(job.owed('c'))) });
    await answer(job, second, 'approval', { decision: 'approve' });
    await ends(job, second, 'completed', `paid ${job.id}/c`);
  },

  async cancels(job) {
    const streaming = await job.client.start('clerk', plan('hang'), { id: job.id });
    const input = { reference: 'cancelled', sleepMs: 3_600_000, plans: [] };
    const asleep = await job.client.start('order', input, { id: `${job.id}-b` });
    await Promise.all([follow(job, streaming, 'model.delta'), follow(job, asleep, 'wait.started')]);
    for (const session of [streaming, asleep]) {
      await session.cancel();
      await ends(job, session, 'cancelled');
    }
  },

  async removal(job) {
    await follow(job, await job.client.start('clerk', plan('hang'), { id: job.id }), 'model.delta');
    assert.deepEqual((await job.client.remove(job.id, { force: true })).removed, [job.id]);
  },

  async budgets(job) {
    const capped = await job.client.start('clerk', plan(charge('capped')), { id: job.id, budget: { tokens: 1 } });
    await answer(job, capped, 'budget', { decision: 'deny' });
    await ends(job, capped, 'stopped');
    const funded = await job.client.start('clerk', plan(charge(job.owed())), { id: `${job.id}-b`, budget: 'team' });
    assert.ok((await ends(job, funded, 'completed')).usage.usd > 0);
  },

  async readers(job) {
    const session = await job.client.start('clerk', plan(refund(job.owed())), { id: job.id });
    const [early, late] = await Promise.all([rudeReader(job, job.id), rudeReader(job, job.id)]);
    early();
    const readers = [1, 2, 3].map(() => follow(job, session, 'turn.ended'));
    await Promise.all([...readers, answer(job, session, 'approval', { decision: 'approve' })]).finally(late);
  },

  async board(job) {
    const desk = job.client.board('desk');
    await desk.add([
      { id: job.id, role: 'clerk', title: plan(charge(job.owed())) },
      { id: `${job.id}-b`, role: 'printer', title: 'Print the receipt.' },
    ]);
    const task = await desk.claim({ role: 'printer', worker: job.id });
    assert.ok(task, 'The board had no task for the printer.');
    assert.equal((await desk.finish(task.id, task.lease.token, { result: 'Printed.' })).status, 'done');
  },

  async memory(job) {
    const moves = [call('remember', { text: `Drinks tea at ${job.id}.` }), call('recall', { query: 'tea' })];
    const session = await job.client.start('keeper', plan(...moves), { id: job.id, user: job.id });
    await ends(job, session, 'completed', `Drinks tea at ${job.id}.`);
    assert.equal(await job.client.memory(`user:${job.id}`).forgetAll(), 1);
  },

  async mcp(job) {
    const session = await job.client.start('mcp', plan(call('echo', { message: job.id })), { id: job.id });
    await ends(job, session, 'completed', `Echo: ${job.id}`);
  },

  async quickjs(job) {
    const write = call('write_file', { path: 'id.txt', content: job.id });
    const run = call('run_code', { language: 'javascript', code: 'console.log(6 * 7)' });
    await ends(job, await job.client.start('quickjs', plan(write, run), { id: job.id }), 'completed', '42');
  },

  async shell(job) {
    const moves = [`echo ${job.id} > id.txt`, 'cat id.txt'].map((command) => call('shell', { command }));
    await ends(job, await job.client.start('shell', plan(...moves), { id: job.id }), 'completed', job.id);
  },

  async python(job) {
    const session = await job.client.start('python', job.owed(), { id: job.id });
    await answer(job, session, 'question', { decision: 'reply', value: 'No' });
    await ends(job, session, 'completed', `paid ${job.id}`);
  },
};
