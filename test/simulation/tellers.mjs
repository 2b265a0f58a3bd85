// The agent and the workflow that make refunds. Neither does anything of its own against repeats or overspending.
import { LEASE_MS } from './machine.mjs';
import { agent, scriptedModel, tool, workflow } from './product.mjs';
import { checkTranscript } from './workload.mjs';

/** By name, what a deploy does to the key of the workflow's paying step. */
export const RENAMINGS = {
  none: { name: 'pay' },
  renamed: { name: 'settle' },
  'renamed with was': { name: 'settle', was: 'pay' },
};

export const keyOf = (order) => `refund:${order}`;
const spendsOf = ({ cents }) => ({ refunds: cents, daily: 1 });

/** The code of one process. Its input is JSON: the claims that `RefundRun.inputOf` makes. */
export function tellers(world, machine, change) {
  const { timeline, bank } = world;
  async function take() {
    machine.calls += 1;
    await machine.sleep(timeline.chance(0.06) ? timeline.upTo(2 * LEASE_MS) : timeline.upTo(30));
    machine.calls -= 1;
  }
  const recheck = () => take().then(() => bank.facts);
  const pay = (claim, call) => {
    if (claim.approval) world.checkApproved(call.sessionId, claim.ref);
    return bank.pay(claim, call, take);
  };
  const reconcile = async ({ ref }, { sessionId }) => {
    await take();
    if (timeline.chance(0.5)) throw new Error('The bank would not say.');
    const result = bank.inquire(sessionId, ref);
    return { done: result !== undefined, result };
  };

  const tools = ['unsafe', 'idempotent'].flatMap((effect) => {
    const common = { effect, spends: spendsOf, approval: (claim) => claim.approval, recheck, execute: pay };
    Object.assign(common, { timeoutSeconds: 0.6, ...(effect === 'unsafe' && { reconcile }) });
    return [
      tool({ name: `${effect}_refund`, once: ({ order }) => keyOf(order), ...common }),
      tool({ name: `${effect}_tip`, ...common }),
    ];
  });
  const model = scriptedModel(async ({ input, messages }) => {
    checkTranscript(world, messages);
    await take();
    if (timeline.now < world.downUntil.provider) throw Object.assign(new Error('Overloaded'), { statusCode: 503 });
    if (messages.at(-1).role === 'tool') return 'done';
    const callOf = (claim) => ({
      tool: `${claim.effect}_${claim.order ? 'refund' : 'tip'}`,
      args: { ...claim, ref: world.newRef() },
    });
    return { calls: JSON.parse(input).claims.map(callOf) };
  });
  const teller = agent({ name: 'teller', model, tools, retry: { firstSeconds: 0.02 }, drift: false });

  const { name, was } = RENAMINGS[change];
  async function settle(ctx, claim) {
    const { ref, order, effect } = claim;
    if (claim.approval && (await ctx.approve(`ok ${ref}`, { ref }, { recheck })).decision !== 'approve') return;
    await ctx.step(`${name} ${ref}`, (call) => pay(claim, call), {
      effect,
      once: order && keyOf(order),
      spends: spendsOf(claim),
      was: was && `${was} ${ref}`,
      timeoutSeconds: 0.6,
      retry: claim.retries ? { attempts: 2, firstSeconds: 0.02 } : undefined,
      compensate: claim.undoable ? (result, call) => bank.undo(claim, result, call, take) : undefined,
    });
  }
  const audit = async () => {
    await take();
    if (world.storm && timeline.chance(world.auditFailureRate)) throw new Error('The audit failed.');
  };
  const refunds = workflow({
    name: 'refunds',
    async run(ctx, input) {
      const { claims, delegates } = JSON.parse(input);
      // An audit that fails ends the turn, with whatever is under way beside it.
      const work = delegates ? [ctx.run('help', teller, input)] : claims.map((claim) => settle(ctx, claim));
      await Promise.all([...work, ctx.step('audit', audit, { effect: 'read' })]);
      await ctx.sleep('wait', { ms: 20 });
      await ctx.step('audit again', audit, { effect: 'read' });
    },
  });
  return [teller, refunds];
}
