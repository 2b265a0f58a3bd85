import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { setTimeout as pause } from 'node:timers/promises';
import { onTestFinished } from 'vitest';

// Calls take time, so that they overlap.
const HALF_CALL_MS = 40;

export type Payment = { order: string; cents: number; sessionId: string; pid: number };

/** A bank on a loopback port. It pays whatever it is asked to, however often, and has no cap. */
export class Bank {
  readonly ledger: Payment[] = [];
  /** Runs while the caller waits for its reply. If it gives true before the payment, the request is lost. */
  inMidCall: (payment: Payment, paid: boolean) => boolean | Promise<boolean> = () => false;
  readonly #stopped = new Set<string>();

  async open() {
    const server = createServer((request, response) => {
      json(request)
        .then((payment) => this.#serve(payment as Payment))
        .then((receipt) => response.writeHead(receipt ? 200 : 409).end(receipt))
        .catch(() => response.destroy());
    });
    onTestFinished(() => void server.close().closeAllConnections());
    await once(server.listen(0, '127.0.0.1'), 'listening');
    return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  }

  /** The receipt of this session's payment. If it has made none, the bank makes sure that it never will. */
  inquire(sessionId: string) {
    const payment = this.ledger.find((each) => each.sessionId === sessionId);
    if (!payment) this.#stopped.add(sessionId);
    return payment && receiptOf(payment);
  }

  async #serve(payment: Payment) {
    await pause(HALF_CALL_MS);
    if ((await this.inMidCall(payment, false)) || this.#stopped.has(payment.sessionId)) return undefined;
    this.ledger.push(payment);
    await pause(HALF_CALL_MS);
    await this.inMidCall(payment, true);
    return receiptOf(payment);
  }
}

export function receiptOf({ order, sessionId }: Payment) {
  return `Receipt for ${order}, paid by ${sessionId}.`;
}
