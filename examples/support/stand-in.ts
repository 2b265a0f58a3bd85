import { scriptedModel } from 'perdure/testing';

const ACCOUNT = 'acme';
const PLAN = 'team';

/** Plays the model when there is no real one. The order of its calls is fixed; every figure comes from a result. */
export const standIn = scriptedModel(({ step, input, results }) => {
  const [latest = ''] = results;
  const [, cents, invoice] = /^Refund (\d+) cents of (\S+)\./.exec(input) ?? [];
  if (invoice && step > 0) return results.join('\n');
  if (invoice) {
    // Real models make this mistake too.
    const call = { tool: 'refund', args: { account: ACCOUNT, invoice, cents: Number(cents) } };
    return { calls: input.endsWith('Hurry!') ? [call, call] : [call] };
  }
  if (step === 0) return { tool: 'get_subscription', args: { account: ACCOUNT } };
  // An error or a denial reaches the model as words.
  if (!latest.startsWith('{')) return `I could not finish the upgrade. ${latest}`;

  const result = JSON.parse(latest);
  if (result.planCents) {
    const { planCents, plan, daysLeft, daysInPeriod } = result;
    return { tool: 'prorate', args: { fromCents: planCents[plan], toCents: planCents[PLAN], daysLeft, daysInPeriod } };
  }
  const amount = `$${(result.cents / 100).toFixed(2)}`;
  if (result.receipt) return `I charged ${amount} for the ${result.plan} plan. Your receipt is ${result.receipt}.`;
  return {
    text: `The upgrade costs ${amount} for the rest of this period.`,
    calls: [{ tool: 'charge', args: { account: ACCOUNT, plan: PLAN, cents: result.cents } }],
  };
});
