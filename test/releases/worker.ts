// `worker.ts first|second LEDGER`: leaves sessions at every kind of wait in the store at PERDURE_DB, and dies in mid-call.
import assert from 'node:assert/strict';
import { appendFileSync } from 'node:fs';
import { setTimeout as pause } from 'node:timers/promises';
import { createRuntime, type Session } from 'perdure';
import { agentsOf, NOTE, type Payment, pay, plan } from './agents.js';

const [life, ledger] = process.argv.slice(2);
/** The payments whose calls never return. The process is killed once all have been made. */
const fatal = new Set(life === 'first' ? ['doubt-asked'] : ['doubt-leased', 'doubt-reconciled']);

async function record(payment: Payment) {
  appendFileSync(ledger, `${JSON.stringify(payment)}\n`);
  if (!fatal.delete(payment.reference)) return;
  if (fatal.size === 0) process.kill(process.pid, 'SIGKILL');
  await new Promise(() => {});
}

const agents = agentsOf({ payments: [], pay: record });
// The second worker waits for the first one's lease to run out. Its own still stands when the store is saved.
const runtime = await createRuntime({ agents, leaseMs: life === 'first' ? 3000 : 3_600_000, telemetry: false });

async function waits(session: Session, kind: string) {
  const { requests, ...state } = await session.settled();
  assert.deepEqual(
    requests.map((request) => request.kind),
    [kind],
    JSON.stringify(state),
  );
  return session;
}

async function logged(session: Session, type: string) {
  for await (const event of session.events({ follow: true })) if (event.type === type) return;
}

async function completes(session: Session) {
  const state = await session.settled();
  assert.equal(state.status, 'completed', JSON.stringify(state));
  return session;
}

const start = (id: string, input: string, agent = 'clerk') => runtime.start(agent, input, { id, budget: 'team' });
const question = { tool: 'ask_person', args: { question: 'Which colour?' } };

if (life === 'first') {
  await runtime.budgets.set('team', { usd: 100 });
  await runtime.prompts.save('clerk', 'Version one.', { label: 'live' });
  await runtime.prompts.save('clerk', 'Version two.');
  await start('doubt-asked', plan(pay('charge', 'doubt-asked')));
} else {
  await waits(runtime.session('doubt-asked'), 'in_doubt');

  await waits(await start('approval', plan(pay('charge', 'before-approval'), pay('refund', 'approval'))), 'approval');
  await waits(await start('question', plan(question)), 'question');
  await logged(await start('asleep', '', 'order'), 'wait.started');
  const delegation = { tool: 'clerk', args: { input: plan(pay('refund', 'child')) } };
  await waits(await start('parent', plan(delegation), 'lead'), 'approval');

  const queued = await waits(await start('queued', plan(question)), 'question');
  for (const id of ['queued-1', 'queued-2']) await queued.send(plan(pay('charge', id)), { id });

  const trunk = await completes(await start('trunk', plan(pay('charge', 'trunk'))));
  await trunk.checkpoint('paid');
  const fork = await waits(await trunk.fork({ id: 'fork', input: plan(pay('charge', 'fork')) }), 'approval');
  await waits(await fork.fork({ id: 'fork-of-fork', input: plan(pay('charge', 'fork-of-fork')) }), 'approval');

  // A log that is far longer than its transcript earns a snapshot.
  const long = await completes(await start('snapshot', plan({ tool: 'manual' })));
  await long.send(plan(pay('refund', 'snapshot')));
  await waits(long, 'approval');

  const read = {
    tool: 'run_code',
    args: { language: 'javascript', code: `console.log(fs.readFileSync('${NOTE.path}', 'utf8'))` },
  };
  await waits(await start('workspace', plan({ tool: 'write_file', args: NOTE }, question, read), 'coder'), 'question');

  await runtime.budgets.set('tight', { tokens: 1 });
  await waits(await runtime.start('clerk', plan(pay('charge', 'capped')), { id: 'capped', budget: 'tight' }), 'budget');

  await runtime.memory('user:1').rememberAll([
    { id: 'tea', text: 'Drinks green tea, never coffee.' },
    { id: 'city', text: 'Lives in Zürich.' },
  ]);

  await runtime.board('desk').add([{ id: 'done', title: plan(pay('charge', 'task-done')) }]);
  await logged(runtime.session('board:desk'), 'task.ended');
  await runtime.board('desk').add([
    { id: 'print', role: 'printer', title: 'Print the notice.', dependsOn: ['done'] },
    { id: 'blocked', title: plan(pay('charge', 'task-blocked')), dependsOn: ['print'] },
  ]);

  await runtime.schedules.run('yearly');
  while ((await runtime.schedules.get('yearly')).runs[0]?.status !== 'completed') await pause(20);
  await runtime.session('schedule:yearly').settled();

  await start('doubt-leased', plan(pay('charge', 'doubt-leased')));
  await start('doubt-reconciled', plan(pay('transfer', 'doubt-reconciled')));
}
