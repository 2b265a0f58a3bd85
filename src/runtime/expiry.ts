import type { RequestKind } from '../kernel/events.js';
import { checkChoice, checkKeys, checkPositive, misconfigured } from '../kernel/options.js';
import { DECISIONS } from '../kernel/request.js';
import type { Expiry } from '../tool/tool.js';

/** For each kind of request, the answer that stands when no one gives one in time. One for `code_changed` is refused. */
export type DefaultExpiries = Partial<Record<RequestKind, Expiry>>;

export function checkExpiries(subject: string, expiries: DefaultExpiries): void {
  // A change of code waits for a roll-back or a person, however long that takes.
  const { code_changed: _never, ...expiring } = DECISIONS;
  checkKeys(`${subject}, in "expiry"`, expiries, Object.keys(expiring));
  for (const [kind, decisions] of Object.entries(expiring)) {
    const expiry = Object.entries(expiries).find(([name]) => name === kind)?.[1];
    if (expiry === undefined) continue;
    const where = `${subject}, in "expiry.${kind}"`;
    checkKeys(where, expiry, ['seconds', 'decision', 'value', 'reason']);
    checkPositive(where, { seconds: expiry.seconds ?? null });
    checkChoice(where, 'decision', expiry.decision ?? null, decisions);
    if (kind === 'question' && expiry.value === undefined) throw misconfigured(where, 'a reply needs a "value".');
    if (kind === 'in_doubt' && expiry.decision === 'retry')
      throw misconfigured(where, 'a call that may have run is never repeated without a person. Use done or failed.');
  }
}
