import { scriptedModel } from 'perdure/testing';

const ACCOUNT = 'acme';
const PLAN = 'team';

/** Plays the model when there is no real one. The order of its calls is fixed; every figure comes from a result. */
export const standIn = scriptedModel(({ step, results: [latest = ''] }) => {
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
