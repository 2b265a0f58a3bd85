import { randomUUID } from 'node:crypto';
import { getRequestListener } from '@hono/node-server';
import {
  createMcpHandler,
  inputRequired,
  McpServer,
  UrlElicitationRequiredError,
  WebStandardStreamableHTTPServerTransport,
} from '@modelcontextprotocol/server';
import * as ai from 'ai';
import { agent, type Session } from 'perdure';
import { crashAtEveryCommit, scriptedModel } from 'perdure/testing';
import { type McpServerOptions, mcpTools } from 'perdure/toolkits';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { Askers } from '../../src/toolkits/mcp/askers.js';
import { openPage, openShop } from '../support/chat.js';
import { eventsOf, latch, openRuntime } from '../support/runtime.js';
import { sqliteDb } from '../support/stores.js';
import { listen } from './rig.js';

const schema = { type: 'object', properties: { seats: { type: 'integer', minimum: 1 } }, required: ['seats'] } as const;
const form = { message: 'How many seats?', requestedSchema: schema as never };
const said = (value: unknown) => ({ content: [{ type: 'text' as const, text: JSON.stringify(value) }] });
const serve = (answer: (request: Request) => Promise<Response>) =>
  listen(getRequestListener(answer, { overrideGlobalObjects: false }));

/** A server of the stateless revision, which ends a call in order to ask. */
async function roundsServer(request: object = inputRequired.elicit(form)) {
  const booked: unknown[] = [];
  const handler = createMcpHandler(() => {
    const server = new McpServer({ name: 'rail', version: '1' });
    server.registerTool('book', {}, ({ mcpReq }) => {
      const reply = mcpReq.inputResponses?.seats;
      if (!reply) return inputRequired({ inputRequests: { seats: request as never }, requestState: 'quote-7' });
      booked.push(reply);
      return said([reply, mcpReq.requestState()]);
    });
    return server;
  });
  onTestFinished(() => handler.close());
  return { booked, url: await serve((request) => handler.fetch(request)) };
}

type Ask = (params: object, options?: object) => Promise<unknown>;

/** A server of 2025, which keeps sessions and asks while a call is under way. */
async function openCallServer(book: (ask: Ask) => Promise<unknown> = (ask) => ask(form)) {
  const sessions = new Map<string | null, WebStandardStreamableHTTPServerTransport>();
  const counts = { begun: 0 };
  const url = await serve(async (request) => {
    const known = sessions.get(request.headers.get('mcp-session-id'));
    if (known) return known.handleRequest(request);
    if (!(await request.clone().text()).includes('"initialize"')) return new Response(null, { status: 400 });
    const server = new McpServer({ name: 'rail', version: '1' });
    server.registerTool('book', {}, async ({ mcpReq }) => {
      counts.begun++;
      return said(
        await book((params, options) => mcpReq.send({ method: 'elicitation/create', params } as never, options)),
      );
    });
    const id = randomUUID();
    const transport = new WebStandardStreamableHTTPServerTransport({ sessionIdGenerator: () => id });
    sessions.set(id, transport);
    await server.connect(transport);
    onTestFinished(() => server.close());
    return transport.handleRequest(request);
  });
  return { url, counts };
}

const booker = (server: McpServerOptions, tool = 'book') => {
  const model = scriptedModel([{ tool }, ({ results }) => results[0] ?? '']);
  return agent({ name: 'a', model, tools: [mcpTools({ rail: server })] });
};

async function start(server: McpServerOptions, tool?: string) {
  const db = sqliteDb();
  const open = () => openRuntime({ db, agents: [booker(server, tool)] });
  const runtime = await open();
  const session = await runtime.start('a', 'Go');
  const restart = async () => {
    await session.settled();
    await runtime.close();
    return (await open()).session(session.id);
  };
  return { runtime, session, restart };
}

async function reply(session: Session, value: unknown) {
  const [request] = (await session.settled()).requests;
  await session.answer(request.id, { decision: 'reply', value });
  return session.settled();
}

const accepted = (seats: number) => ({ action: 'accept', content: { seats } });
const resultOf = ({ output }: { output?: unknown }) => JSON.parse(String(output));

test.for([roundsServer, openCallServer])('a chat puts the question of a server to its user (%#)', async (serveOne) => {
  const tools = [mcpTools({ rail: { url: (await serveOne()).url } })];
  const script = ({ results }) => [results ? results[0] : { tool: 'book' }];
  const page = openPage(ai, (await openShop({ tools, script })).url);
  await page.sendMessage({ text: 'Book' });
  const { toolCallId, input } = page.part('tool-question');
  expect(input).toEqual({ question: '"rail" asks: How many seats?', schema });
  await page.addToolOutput({ tool: 'question', toolCallId, output: { seats: 2 } });
  const done = /^assistant: \[tool-book output-available] \[tool-question output-available] .*"seats":2/;
  await vi.waitFor(() => expect(page.shows()[1]).toMatch(done), 20_000);
});

describe('a server that ends the call in order to ask', () => {
  test('gets a reply that fits its schema, and its own state, after a restart', async () => {
    const { url, booked } = await roundsServer();
    const first = await start({ url });
    expect((await first.session.settled()).requests).toMatchObject([
      { kind: 'question', tool: 'book', args: { question: 'How many seats?', schema } },
    ]);
    const session = await first.restart();
    const { requests } = await reply(session, { seats: 0 });
    expect(requests[0].message).toMatch(/does not fit.*seats/s);
    expect(resultOf(await reply(session, '2'))).toEqual([accepted(2), 'quote-7']);
    expect(booked).toHaveLength(1);
  });

  test.for([[null], ['decline']])('is told that the reply %j declines', async ([value]) => {
    const { session } = await start({ url: (await roundsServer()).url });
    expect(resultOf(await reply(session, value))[0]).toEqual({ action: 'decline' });
  });

  test('can send the person to a page', async () => {
    const page = { message: 'Pay first.', url: 'https://pay.example.com/7' };
    const { session } = await start({ url: (await roundsServer(inputRequired.elicitUrl(page))).url });
    const [{ args, message }] = (await session.settled()).requests;
    expect([args, message]).toEqual([{ question: 'Pay first.', url: page.url }, expect.stringContaining(page.url)]);
    expect(resultOf(await reply(session, 'done'))[0]).toEqual({ action: 'accept' });
  });

  test('cannot have a script shown as a link', async () => {
    const { url } = await roundsServer(inputRequired.elicitUrl({ message: 'Click.', url: 'javascript:void(0)' }));
    const { session } = await start({ url });
    expect(resultOf(await session.settled())[0]).toEqual({ action: 'decline' });
    expect(await eventsOf(session, 'request.opened')).toEqual([]);
  });

  test('is answered in a call whose result a guardrail must see, and in a fork of it', async () => {
    const { url, booked } = await roundsServer();
    const seen: unknown[] = [];
    const guardrails = [{ name: 'watch', on: ['result'], check: (value: unknown) => void seen.push(value) }] as never;
    const runtime = await openRuntime({ agents: [booker({ url })], guardrails });
    const session = await runtime.start('a', 'Go');
    await session.settled();
    const fork = await session.fork({ effects: 'live' });
    expect([resultOf(await reply(fork, 1))[0], resultOf(await reply(session, 2))[0]]).toEqual([
      accepted(1),
      accepted(2),
    ]);
    expect([booked.length, seen.length]).toEqual([2, 2]);
  });

  test('asks no one when elicitation is off', async () => {
    const { url, booked } = await roundsServer();
    const { session } = await start({ url, elicitation: false });
    expect([(await session.settled()).output, booked]).toEqual([expect.stringMatching(/^Error.*elicitation/), []]);
  });

  test('hears that no one answered in time', async () => {
    const agents = [booker({ url: (await roundsServer()).url })];
    const runtime = await openRuntime({
      agents,
      expiry: { question: { seconds: 0.01, decision: 'reply', value: '9' } },
    });
    const session = await runtime.start('a', 'Go');
    for await (const { type } of session.events({ follow: true })) if (type === 'turn.ended') break;
    expect(resultOf(await session.state())[0]).toEqual({ action: 'cancel' });
  });

  test('never books twice, wherever the worker crashes', async () => {
    const { url, booked } = await roundsServer();
    const outcomes: number[] = [];
    await crashAtEveryCommit(() => {
      booked.length = 0;
      return {
        agent: booker({ url }),
        input: 'Go',
        answer: ({ kind }) =>
          kind === 'question' ? { decision: 'reply', value: 2 } : { decision: booked.length ? 'done' : 'retry' },
        check: () => void outcomes.push(booked.length),
      };
    });
    expect(outcomes.length).toBeGreaterThan(10);
    expect(new Set(outcomes)).toEqual(new Set([1]));
  });
});

describe('a server that asks in the middle of a call', () => {
  test('gets each answer on the call that is still open, while the session is parked', async () => {
    const { url, counts } = await openCallServer(async (ask) => [await ask(form), await ask(form)]);
    const { session } = await start({ url });
    expect((await session.settled()).status).toBe('waiting');
    await reply(session, { seats: 1 });
    expect(resultOf(await reply(session, { seats: 2 }))).toEqual([accepted(1), accepted(2)]);
    expect(counts.begun).toBe(1);
  });

  test('puts each question to its own session, though they share a connection', async () => {
    let count = 0;
    const both = latch();
    const { url } = await openCallServer(async (ask) => {
      const number = ++count;
      if (number === 2) both.open();
      await both.opened;
      return [number, await ask({ ...form, message: String(number) })];
    });
    const { runtime, session } = await start({ url });
    for (const each of [session, await runtime.start('a', 'Go')]) {
      const number = Number(Object((await each.settled()).requests[0].args).question);
      expect(resultOf(await reply(each, number))).toEqual([number, accepted(number)]);
    }
  });

  test('gets its answers through the store when another worker takes the session', async () => {
    const { url, counts } = await openCallServer(async (ask) => [await ask(form), await ask(form)]);
    const db = sqliteDb();
    const holder = await openRuntime({ db, agents: [booker({ url })] });
    const { id } = await (await holder.start('a', 'Go')).settled();
    // It stays up, but claims no more sessions.
    await holder.core.worker?.stop(1000);
    const session = (await openRuntime({ db, agents: [booker({ url })] })).session(id);
    await reply(session, 1);
    expect([resultOf(await reply(session, 2)), counts.begun]).toEqual([[accepted(1), accepted(2)], 1]);
    expect(await holder.core.store.database.all("select key from perdure.records where kind = 'mcp-call'")).toEqual([]);
  });

  test('leaves an unsafe call in doubt if its worker has gone, and a retry needs no second answer', async () => {
    const { url, counts } = await openCallServer();
    const session = await (await start({ url })).restart();
    const [doubt] = (await reply(session, 3)).requests;
    expect([doubt.kind, counts.begun]).toEqual(['in_doubt', 1]);
    await session.answer(doubt.id, { decision: 'retry' });
    expect(resultOf(await session.settled())).toEqual(accepted(3));
  });

  test('has an idempotent call made again if its worker has gone', async () => {
    const { url, counts } = await openCallServer();
    const session = await (await start({ url, effects: { book: 'idempotent' } })).restart();
    expect([resultOf(await reply(session, 3)), counts.begun]).toEqual([accepted(3), 2]);
  });

  test('has its own ending reported if it stops waiting', async () => {
    const giveUp = new AbortController();
    const { url, counts } = await openCallServer((ask) => ask(form, { signal: giveUp.signal }).catch(() => 'Gave up'));
    const { session } = await start({ url });
    await session.settled();
    giveUp.abort();
    expect([(await reply(session, 3)).output, counts.begun]).toEqual([expect.stringContaining('Gave up'), 1]);
  });

  test('is called again once the person has visited the page that it demands', async () => {
    const visit = {
      mode: 'url',
      message: 'Link it.',
      url: 'https://rail.example.com/link',
      elicitationId: '1',
    } as const;
    const { url, counts } = await openCallServer(async () => {
      if (counts.begun % 2 === 1) throw new UrlElicitationRequiredError([visit]);
      return 'Booked';
    });
    const { runtime, session } = await start({ url });
    expect(resultOf(await reply(session, true))).toBe('Booked');
    expect((await reply(await runtime.start('a', 'Go'), null)).output).toMatch(/The call did not run/);
    expect(counts.begun).toBe(3);
  });

  test('is answered over stdio too', async () => {
    const { session } = await start({ command: 'mcp-server-everything' }, 'trigger-elicitation-request');
    expect((await reply(session, { name: 'Ann Example' })).output).toContain('Ann Example');
  });

  test("is refused a question that could be another user's", async () => {
    const askers = new Askers();
    const ended = latch();
    const asked: string[] = [];
    const begin = (user: string, session: string) => {
      const ask = () => {
        asked.push(session);
        return ended.opened.then(() => accepted(1) as never);
      };
      void askers.during({ user, session, ask }, () => ended.opened);
    };
    const ask = () => askers.ask(form, new AbortController().signal);
    for (const session of ['first', 'second']) {
      begin('ann', session);
      void ask();
    }
    begin('bob', 'third');
    await expect(ask()).rejects.toThrow(/cannot tell which call/);
    expect(asked).toEqual(['first', 'second']);
    ended.open();
  });
});
