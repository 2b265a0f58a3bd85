import type { Usage } from '../../kernel/events.js';
import { addUsage, noUsage } from '../../kernel/journal.js';
import type { Parts } from '../../runtime/parts.js';
import type { Spend, SpendLine, SpendOptions } from './api.js';
import { activeSessions, modelOutcomes } from './spend-queries.js';

const PERIOD_MS = { hour: 3_600_000, day: 86_400_000 };
// Spend is read from the logs, so this bounds what one request costs.
const MOST_SESSIONS = 20_000;

/** A fork stores only its own events, so inherited calls count once. */
export async function spendOf(
  { store, catalog }: Parts,
  tenant: string,
  { per = 'day', periods = 14 }: SpendOptions,
): Promise<Spend> {
  const periodMs = PERIOD_MS[per];
  const startOf = (time: number): number => time - (time % periodMs);
  const since = startOf(await catalog.now()) - (periods - 1) * periodMs;
  const active = await activeSessions(store.database, tenant, since, MOST_SESSIONS + 1);
  const lines = new Map<string, SpendLine>();
  for await (const { harness, time, data } of modelOutcomes(store.database, active.slice(0, MOST_SESSIONS), since)) {
    const { usage, model, agent = harness }: { usage?: Usage; model: string; agent?: string } = JSON.parse(data);
    if (!usage) continue;
    const labels = { start: startOf(time), agent, model };
    const key = JSON.stringify(labels);
    lines.set(key, { ...labels, ...addUsage(lines.get(key) ?? noUsage(), usage) });
  }
  return {
    starts: Array.from({ length: periods }, (_, index) => since + index * periodMs),
    lines: [...lines.values()].sort((a, b) => a.start - b.start),
    complete: active.length <= MOST_SESSIONS,
  };
}
