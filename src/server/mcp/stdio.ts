import { type Readable, Writable } from 'node:stream';
import { StdioServerTransport, serveStdio } from '@modelcontextprotocol/server/stdio';
import { mcpServer } from './server.js';
import type { Peer } from './tool.js';

/** Serves one client, which sends on `input` and is sent what `write` takes. */
export function serveMcp(peer: Peer, input: Readable, write: (text: string) => void): { close(): Promise<void> } {
  const output = new Writable({
    write(chunk, _encoding, done) {
      write(String(chunk));
      done();
    },
  });
  const transport = new StdioServerTransport(input, output);
  return serveStdio(() => mcpServer(peer), { transport, onerror: (error) => peer.core.report(error) });
}
