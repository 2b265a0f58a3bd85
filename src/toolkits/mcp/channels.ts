import { ProtocolError, ProtocolErrorCode, SdkHttpError } from '@modelcontextprotocol/client';
import { type Bearer, httpChannel } from './http.js';
import type { Channel } from './link.js';
import type { McpServerOptions } from './options.js';
import { sseChannel } from './sse.js';
import { stdioChannel } from './stdio.js';

/** The likeliest way to reach a server, with the way to try next if the server turns out to be of the other kind. */
export function channelTo(options: McpServerOptions, bearer: Bearer): Channel {
  const { command = '', url, type } = options;
  if (!url) {
    const negotiating = (): Channel => ({ ...stdioChannel(command, options), negotiate: true });
    return { ...stdioChannel(command, options), fallback: (error) => (wantsNewer(error) ? negotiating() : undefined) };
  }
  const [first, second] = type === 'sse' ? [sseChannel, httpChannel] : [httpChannel, sseChannel];
  return {
    ...first(url, options, bearer),
    fallback: (error) => (isOtherTransport(error) ? second(url, options, bearer) : undefined),
  };
}

function wantsNewer(error: unknown): boolean {
  return error instanceof ProtocolError && error.code === ProtocolErrorCode.UnsupportedProtocolVersion;
}

/** The statuses by which the protocol has a client tell its two HTTP transports apart. */
function isOtherTransport(error: unknown): boolean {
  return error instanceof SdkHttpError && [400, 404, 405].includes(error.status);
}
