import { addUsage, noUsage } from '../kernel/journal.js';
import type { PromptGroup, PromptGrouping } from './api.js';
import type { Use } from './uses.js';
import { wilson } from './wilson.js';

const DAY_MS = 86_400_000;

export async function groupUses(uses: AsyncIterable<Use>, per: PromptGrouping): Promise<PromptGroup[]> {
  const groups = new Map<string, Use[]>();
  for await (const use of uses) {
    const name = groupOf(use, per);
    const members = groups.get(name) ?? [];
    // Arguments may be large, and are not needed here.
    members.push({ ...use, calls: use.calls.map((call) => ({ ...call, args: null })) });
    groups.set(name, members);
  }
  return [...groups]
    .sort(([a], [b]) => a.localeCompare(b, 'en', { numeric: true }))
    .map(([name, members]) => summarise(name, members));
}

/** Weeks start on Monday. */
export function groupOf({ version, time }: Pick<Use, 'version' | 'time'>, per: PromptGrouping): string {
  if (per === 'version') return `v${version}`;
  const start = new Date(per === 'week' ? time - ((new Date(time).getUTCDay() + 6) % 7) * DAY_MS : time).toISOString();
  return per === 'hour' ? `${start.slice(0, 13)}:00Z` : start.slice(0, per === 'month' ? 7 : 10);
}

function summarise(group: string, uses: readonly Use[]): PromptGroup {
  const turns = uses.length;
  const endings = uses.flatMap(({ ending }) => ending ?? []);
  const times = endings.map(({ runningMs }) => runningMs).sort((a, b) => a - b);
  const percentile = (share: number): number => times[Math.ceil(share * times.length) - 1] ?? 0;
  const usage = uses.reduce((total, use) => addUsage(total, use.usage), noUsage());
  const calls = uses.flatMap((use) => use.calls);
  const tools = new Map<string, PromptGroup['tools'][number]>();
  for (const { tool, outcome } of calls) {
    const { calls = 0, errors = 0 } = tools.get(tool) ?? {};
    tools.set(tool, { tool, calls: calls + 1, errors: errors + Number(outcome !== null && outcome !== 'ok') });
  }
  return {
    group,
    sessions: new Set(uses.map(({ sessionId }) => sessionId)).size,
    turns,
    ended: endings.length,
    success: endings.length > 0 ? successOf(endings.filter(({ completed }) => completed).length, endings.length) : null,
    stepsPerTurn: usage.steps / turns,
    callsPerTurn: calls.length / turns,
    tools: [...tools.values()].sort((a, b) => b.calls - a.calls || a.tool.localeCompare(b.tool)),
    latencyMs: endings.length > 0 ? { p50: percentile(0.5), p95: percentile(0.95) } : null,
    usage,
    usdPerTurn: usage.usd / turns,
  };
}

function successOf(successes: number, trials: number): PromptGroup['success'] {
  const rate = successes / trials;
  return { rate, ...wilson(rate, trials) };
}
