// `npm start`: kills the support agent in the middle of a charge, resumes it, and shows the ledger. Then it deploys
// a change that would credit a refund twice, and shows that being caught. Last, it asks for one refund three times.
import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import { createRuntime } from 'perdure';
import { loadEnvFile } from '../../src/cli/env-file.js';
import { startBilling } from './billing.js';

const CLI = fileURLToPath(new URL('../../dist/cli/main.js', import.meta.url));
const AGENT = 'examples/support/agent.ts';
const SESSION = `upgrade-${Date.now().toString(36)}`;
const DB = process.env.PERDURE_DB || '.perdure/demo.db';
const WAITING = 3;

const attended = process.stdin.isTTY && process.stdout.isTTY;
let running: ChildProcess | undefined;
let killed = false;
let asking = true;

function narrate(text: string): void {
  console.log(process.stdout.isTTY && !process.env.NO_COLOR ? `\r\x1b[K\n\x1b[35m${text}\x1b[39m` : `\n${text}`);
}

/** Runs a command in a process of its own. Gives its exit status, or null if it was killed. */
async function perdure(...args: string[]): Promise<number | null> {
  narrate(`$ perdure ${args.map((word) => (word.includes(' ') ? `'${word}'` : word)).join(' ')}`);
  // The short lease only saves waiting: a dead worker keeps its sessions until its lease runs out.
  const env = { PERDURE_LEASE_MS: '2000', ...process.env, BILLING_URL: billing.url };
  running = spawn(process.execPath, [CLI, ...args, '--db', DB], {
    env,
    stdio: [asking ? 'inherit' : 'ignore', 'inherit', 'inherit'],
  });
  const [status] = await once(running, 'exit');
  return status;
}

async function killAtFirstCharge(): Promise<void> {
  if (killed || !running) return;
  killed = running.kill('SIGKILL');
  await once(running, 'exit');
}

/** Without a terminal, stands in for the person. False if there was nothing to approve. */
async function approveOpenRequest(): Promise<boolean> {
  const runtime = await createRuntime({ db: DB, worker: false });
  const { requests } = await runtime.session(SESSION).state();
  await runtime.close();
  const request = requests.find(({ kind }) => kind === 'approval');
  if (!request) return false;
  narrate('There is no terminal to ask, so the demo approves by itself.');
  return (await perdure('approve', SESSION, request.id, '--by', 'demo')) === 0;
}

/** True if the refund finished with one credit. */
async function showDeploy(): Promise<boolean> {
  // A tenant of its own, so that the check finds no sessions of earlier runs.
  const refund = (...args: string[]): Promise<number | null> => perdure(...args, '--tenant', SESSION);
  const version = (name: string): string => `examples/refunds/${name}.ts`;
  // The request about changed code is left open here, as it would be on a server.
  asking = false;
  narrate('Now a deploy. A refund credits the customer, and waits for the goods to come back.');
  await refund('run', version('v1'), 'acme', '--session', 'refund-1');
  narrate('The next release renames the step that gives the credit. Is it safe to deploy?');
  await refund('check', version('v2'));
  narrate('It is not. Say that it is deployed all the same, and the goods come back.');
  await refund('signal', 'refund-1', 'returned');
  await refund('resume', version('v2'), 'refund-1');
  narrate("The session is held, and nothing ran. A release that gives the step { was: 'credit' } carries it on.");
  const status = await refund('resume', version('v3'), 'refund-1');
  const credits = billing.ledger.filter(({ cents }) => cents < 0).length;
  narrate(`The billing ledger shows ${credits} ${credits === 1 ? 'credit' : 'credits'}.`);
  return status === 0 && credits === 1;
}

/** True if only the first request was paid. */
async function showGuards(): Promise<boolean> {
  const guarded = (...args: string[]): Promise<number | null> => perdure(...args, '--tenant', SESSION);
  narrate('Now refunds, with a cap of $10 a day. Billing pays as often as it is asked.');
  await guarded('budget', 'set', 'refunds', '--units', '1000', '--per', 'day');
  await guarded('run', AGENT, 'Refund 600 cents of INV-7. Hurry!');
  narrate('Another session is asked about the same invoice.');
  await guarded('run', AGENT, 'Refund 400 cents of INV-7.');
  narrate('A second invoice would pass the cap, so its refund waits for a person or for tomorrow.');
  await guarded('run', AGENT, 'Refund 600 cents of INV-8.');
  const refunds = billing.ledger.filter(({ plan }) => plan === 'refund').length;
  narrate(`The billing ledger shows ${refunds} ${refunds === 1 ? 'refund' : 'refunds'}.`);
  return refunds === 1;
}

loadEnvFile('.env');
const billing = await startBilling(killAtFirstCharge);
narrate(`A billing service is listening at ${billing.url}.`);
console.log(
  process.env.PERDURE_MODEL
    ? `The model is ${process.env.PERDURE_MODEL}.`
    : 'The model is scripted, and takes its figures from the tools. Set PERDURE_MODEL to use a real one.',
);

let status = await perdure('run', AGENT, 'Upgrade acme to the team plan.', '--session', SESSION);
while (status === WAITING && !attended && !killed && (await approveOpenRequest()))
  status = await perdure('resume', AGENT, SESSION);

if (killed) {
  narrate('Killed with SIGKILL in mid-charge: billing has the money, and the agent never got the receipt.');
  status = await perdure('resume', AGENT, SESSION);
}

const { ledger } = billing;
narrate(`The billing ledger shows ${ledger.length} ${ledger.length === 1 ? 'charge' : 'charges'}.`);
for (const { receipt, account, plan, cents } of ledger)
  console.log(`  ${receipt}  ${account}  ${plan}  $${(cents / 100).toFixed(2)}`);
const charges = ledger.length;
const shown = status === 0 && (await showDeploy()) && (await showGuards());
if (status !== 2) console.log(`\nEvery step is in the log: node dist/cli/main.js log ${SESSION} --db ${DB}`);
billing.close();
process.exitCode = charges > 1 || (status === 0 && !shown) ? 1 : (status ?? 1);
