// What a store held when it was written, as the public API gave it, and the files that a fixture is kept in.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import type { AuditHead, Budget, Event, Runtime, SessionState } from 'perdure';
import type { Payment } from './agents.js';

export type Kind = 'sqlite' | 'postgres';

export interface Recorded {
  sessions: Record<string, { state: SessionState; events: Event[] }>;
  heads: AuditHead[];
  budget: Budget;
  payments: Payment[];
}

export const storeFile = (kind: Kind) => (kind === 'sqlite' ? 'sqlite.db.gz' : 'postgres.sql.gz');
export const recordFile = (kind: Kind) => `${kind}.json.gz`;

export function readFixture(version: string, kind: Kind) {
  const read = (file: string) => gunzipSync(readFileSync(join(import.meta.dirname, version, file)));
  const recorded: Recorded = JSON.parse(read(recordFile(kind)).toString());
  return { store: read(storeFile(kind)), recorded };
}

export async function recordOf(runtime: Runtime, payments: Payment[]): Promise<Recorded> {
  const { heads, problems } = await runtime.audit.verify();
  if (problems.length > 0) throw new Error(`The audit does not verify: ${JSON.stringify(problems)}`);
  const sessions: Recorded['sessions'] = {};
  for (const id of heads.flatMap(({ log }) => /^session:(.*)/.exec(log)?.[1] ?? [])) {
    const events: Event[] = [];
    for await (const event of runtime.session(id).events()) events.push(event);
    sessions[id] = { state: await runtime.session(id).state(), events };
  }
  return { sessions, heads, budget: await runtime.budgets.get('team'), payments };
}
