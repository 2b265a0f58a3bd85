import { setTimeout as pause } from 'node:timers/promises';
import type { Runtime } from 'perdure';
import { isPerdureError } from '../../src/kernel/errors.js';
import { chargesIn } from './cashier.mjs';

const MESSAGE_GAP_MS = 40;

/** Asks again while the store is away, as a client would. */
export async function insist<Result>(call: () => Promise<Result>): Promise<Result> {
  for (;;) {
    try {
      return await call();
    } catch (error) {
      if (!isPerdureError(error, 'store_unavailable')) throw error;
      await pause(50);
    }
  }
}

/** The people outside: they send messages, and settle the calls that are in doubt. */
export class Customers {
  /** By session, the inputs that were acknowledged, in order. */
  readonly inputs = new Map<string, string[]>();

  constructor(
    readonly runtime: Runtime,
    readonly ledger: string,
  ) {}

  /** Opens sessions and then writes to them in turn, at a steady pace, until all are open and `enough` says so. */
  async write(sessions: number, enough: () => boolean) {
    for (let count = 0; count < sessions || !enough(); count++) {
      const id = `s${count % sessions}`;
      const input = `${id}/m${count}`;
      await insist<unknown>(() =>
        count < sessions
          ? this.runtime.start('cashier', input, { id })
          : this.runtime.session(id).send(input, { id: input }),
      );
      this.inputs.set(id, [...(this.inputs.get(id) ?? []), input]);
      await this.settleDoubts();
      await pause(MESSAGE_GAP_MS);
    }
  }

  /** No one ever answers `retry`, so any charge that is made twice was repeated by the runtime. */
  async settleDoubts() {
    const { items } = await insist(() => this.runtime.requests({ limit: 1000 }));
    const charged = new Set(items.length > 0 ? chargesIn(this.ledger) : []);
    const answers = items.map(({ id, sessionId, args }) => {
      const answer = charged.has(args.order) ? { decision: 'done', result: 'charged' } : { decision: 'failed' };
      return insist(() => this.runtime.session(sessionId).answer(id, answer)).catch((error) => {
        // The call's late outcome came first.
        if (!isPerdureError(error, 'conflict')) throw error;
      });
    });
    await Promise.all(answers);
  }

  async finish() {
    for (const id of this.inputs.keys()) {
      while ((await insist(() => this.runtime.session(id).settled())).status === 'waiting') await this.settleDoubts();
    }
  }
}
