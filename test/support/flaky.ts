import { request as forward } from 'node:http';
import { loopback, type Seen } from './loopback.js';

export type Fault = number | 'reset' | 'silence';

/** A proxy in front of a loopback server. While `fault` returns one, it answers a request itself. */
export async function flaky(target: string) {
  const control: { fault(request: Seen): Fault | undefined } = { fault: () => undefined };
  const proxy = await loopback((request, response) => {
    const fault = control.fault(request);
    if (fault === 'silence') return;
    if (fault === 'reset') return response.destroy();
    if (fault) return response.writeHead(fault).end();
    const { method, headers, url, body } = request;
    forward(new URL(url, target), { method, headers }, (reply) =>
      reply.pipe(response.writeHead(reply.statusCode ?? 502, reply.headers)),
    )
      .on('error', () => response.destroy())
      .end(body);
  });
  /** Fails the next request that `matches`, and gives the list of those that were failed. */
  function failOnce(fault: Fault, matches: (request: Seen) => boolean = () => true) {
    const failed: Seen[] = [];
    control.fault = (request) => (failed.length === 0 && matches(request) && failed.push(request) ? fault : undefined);
    return failed;
  }
  return Object.assign(control, proxy, { failOnce });
}
