import { isLegacyJsonRpcMethod } from '@a2a-js/sdk/compat/v0_3';
import { LegacyJsonRpcTransportHandler } from '@a2a-js/sdk/compat/v0_3/server';
import { A2A_ERROR_CODE, ContentTypeNotSupportedError, VersionNotSupportedError } from '@a2a-js/sdk/errors';
import { JsonRpcTransportHandler, ServerCallContext } from '@a2a-js/sdk/server';
import { z } from 'zod';
import { isPerdureError } from '../../kernel/errors.js';
import { isRecord } from '../../kernel/json.js';
import type { Startable } from '../../runtime/roster.js';
import { readJson } from '../body.js';
import type { GuardedCall } from '../route.js';
import { eventStream, type Frame } from '../sse.js';
import { LogHandler } from './handler.js';

const Envelope = z.object({
  jsonrpc: z.literal('2.0'),
  id: z.union([z.string(), z.int(), z.null()]).default(null),
  method: z.string().min(1),
  params: z.unknown().default({}),
});

/** Answers one JSON-RPC request, in the version of A2A that it speaks. */
export async function answerRpc(call: GuardedCall, agent: Startable): Promise<Response> {
  const { request, server } = call;
  const fail = (id: unknown, error: object): Response => Response.json({ jsonrpc: '2.0', id, error });
  if (!/^application\/(a2a\+)?json\b/i.test(request.headers.get('content-type') ?? 'application/json')) {
    const refusal = new ContentTypeNotSupportedError('Send the request with "Content-Type: application/json".');
    return fail(null, JsonRpcTransportHandler.mapToJSONRPCError(refusal));
  }
  let body: unknown;
  try {
    body = await readJson(request, server.core.limits);
  } catch (error) {
    if (!isPerdureError(error, 'invalid_input')) throw error;
    return fail(null, { code: A2A_ERROR_CODE.PARSE_ERROR, message: error.message });
  }
  const { data: envelope } = Envelope.safeParse(body);
  if (!envelope) {
    const message = 'The body must be one JSON-RPC 2.0 request: { "jsonrpc": "2.0", "id", "method", "params" }.';
    return fail(null, { code: A2A_ERROR_CODE.INVALID_REQUEST, message });
  }

  // The two versions share no method's name, so the name says which is spoken.
  const legacy = isLegacyJsonRpcMethod(envelope.method);
  const toError = legacy
    ? LegacyJsonRpcTransportHandler.mapToLegacyJSONRPCError
    : JsonRpcTransportHandler.mapToJSONRPCError;
  const handler = new LogHandler(call, agent, legacy);
  const transport = legacy ? new LegacyJsonRpcTransportHandler(handler) : new JsonRpcTransportHandler(handler);
  try {
    checkVersion(request);
    const result = await transport.handle(
      envelope,
      new ServerCallContext({ requestedVersion: legacy ? '0.3' : '1.0' }),
    );
    if (handler.fault) throw handler.fault;
    if (!(Symbol.asyncIterator in result)) return Response.json(result);
    // The first frame is awaited here, so that a refusal comes as an error and not as an empty stream.
    const first = await result.next();
    const frames = (signal: AbortSignal): AsyncIterable<Frame> => {
      handler.signal = signal;
      return framesOf(first.value, result);
    };
    // Not every A2A client can skip a frame that has no data.
    return await eventStream(call, frames, { retry: false });
  } catch (error) {
    if (handler.fault || isPerdureError(error)) throw handler.fault ?? error;
    return fail(envelope.id, toError(error));
  }
}

function checkVersion({ headers, url }: Request): void {
  const version = headers.get('a2a-version') || new URL(url).searchParams.get('A2A-Version');
  if (version && !/^(1\.0|0\.3)(\.\d+)?$/.test(version))
    throw new VersionNotSupportedError(`This server speaks A2A 1.0 and 0.3, not ${version.slice(0, 20)}.`);
}

async function* framesOf(first: unknown, rest: AsyncIterable<unknown>): AsyncGenerator<Frame> {
  yield { data: first };
  for await (const data of rest) {
    // In 0.3 the last status of a stream says that it is the last, which the SDK does only for a task that has ended.
    const update = isRecord(data) && isRecord(data.result) && data.result.kind === 'status-update' && data.result;
    if (update && isRecord(update.status) && update.status.state === 'input-required') update.final = true;
    yield { data };
  }
}
