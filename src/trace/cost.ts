import { isOneOf } from '../conversation/known-event.js';
import type { Event, Usage } from '../kernel/events.js';
import { addUsage, noUsage } from '../kernel/journal.js';

/** The calls that one agent made to one model in one role. */
export type CostLine = Usage & { agent: string; role: string | null; model: string };

/** What a session and its descendants have spent on models. Each list is dearest first, and adds up to `total`. */
export interface Cost {
  total: Usage;
  /** The part of `total.usd` that is an estimate, because a call was cut off or its provider gave no count. */
  estimatedUsd: number;
  /** `role` is null for a model that was named directly. */
  byRole: (Usage & { role: string | null })[];
  byModel: (Usage & { model: string })[];
  byAgent: (Usage & { agent: string })[];
}

/** Adds up the model events of any number of logs. */
export class CostFold {
  readonly #lines = new Map<string, CostLine>();
  #estimated = noUsage();

  add(harness: string, event: Event): void {
    if (!isOneOf(event, 'model.completed', 'model.failed') || event.data.usage === undefined) return;
    const { data } = event;
    const labels = {
      agent: typeof data.agent === 'string' ? data.agent : harness,
      role: typeof data.role === 'string' ? data.role : null,
      model: String(data.model),
    };
    const key = JSON.stringify(labels);
    this.#lines.set(key, { ...labels, ...addUsage(this.#lines.get(key) ?? noUsage(), data.usage) });
    if (data.estimated) this.#estimated = addUsage(this.#estimated, data.usage);
  }

  result(): Cost {
    const lines = [...this.#lines.values()];
    return {
      total: lines.reduce<Usage>(addUsage, noUsage()),
      estimatedUsd: this.#estimated.usd,
      byRole: grouped(lines, 'role').map(([role, usage]) => ({ role, ...usage })),
      byModel: grouped(lines, 'model').map(([model, usage]) => ({ model, ...usage })),
      byAgent: grouped(lines, 'agent').map(([agent, usage]) => ({ agent, ...usage })),
    };
  }
}

function grouped<Label extends keyof CostLine>(lines: readonly CostLine[], label: Label): [CostLine[Label], Usage][] {
  const groups = new Map<CostLine[Label], Usage>();
  for (const line of lines) groups.set(line[label], addUsage(groups.get(line[label]) ?? noUsage(), line));
  return [...groups].sort(([, a], [, b]) => b.usd - a.usd || b.inputTokens - a.inputTokens);
}
