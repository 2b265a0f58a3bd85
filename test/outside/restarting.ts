import type { Answer, Definition, Request } from 'perdure';
import { openRuntime } from '../support/runtime.js';
import { sqliteDb } from '../support/stores.js';

/** One session of an outside agent, which moves to a new runtime and a newly built agent before each answer or message. */
export function restarting(define: () => Definition, db = sqliteDb()) {
  let runtime: Awaited<ReturnType<typeof openRuntime>> | undefined;
  const asked: Request[] = [];
  const session = () => runtime.session('s');

  async function restart() {
    await runtime?.close();
    runtime = await openRuntime({ db, agents: [define()] });
    return runtime;
  }

  async function send(input: unknown) {
    const first = runtime === undefined;
    await restart();
    await (first ? runtime.start(define().name, input, { id: 's' }) : session().send(input));
    return session().settled();
  }

  async function answer(reply: Answer, { restarts = true } = {}) {
    const [request] = (await session().settled()).requests;
    asked.push(request);
    if (restarts) await restart();
    await session().answer(request.id, reply);
    return session().settled();
  }

  return { asked, session, restart, send, answer };
}

export const PNG = 'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==';
export const PDF = Buffer.from('%PDF-1.4\n%%EOF').toString('base64');

/** Files in each way that a caller may give them. */
export const FILES = [
  { type: 'image', data: Buffer.from(PNG, 'base64') },
  { type: 'file', data: `data:application/pdf;base64,${PDF}`, mediaType: 'application/pdf', filename: 'q 3.pdf' },
  { type: 'image', url: 'https://files.test/cat' },
];
