import { isIPv4 } from 'node:net';

/** Whether a host name or address, without a port, can only mean this machine. */
export function isLoopback(host: string): boolean {
  const bare = host.toLowerCase().replace(/^\[(.*)\]$/, '$1');
  const ipv4 = bare.replace(/^::ffff:/, '');
  return bare === 'localhost' || bare === '::1' || (isIPv4(ipv4) && ipv4.startsWith('127.'));
}

/**
 * Why a request may not drive a server that has no keys, if it may not. A web page can reach loopback in two ways:
 * directly, which shows in Origin, or by pointing its own name at 127.0.0.1, which shows in Host.
 */
export function whyNotLocal(
  request: Request,
  peer: string | undefined,
  origins: readonly string[],
): string | undefined {
  const { headers } = request;
  const host = headers.get('host') ?? new URL(request.url).host;
  const origin = headers.get('origin');
  const senders = [peer ?? [], headers.get('x-forwarded-for')?.split(',') ?? []].flat();
  if (!senders.every((sender) => isLoopback(sender.trim()))) return 'it comes from another machine';
  if (!isLoopback(host.replace(/:\d+$/, ''))) return `its Host is "${host}"`;
  if (origin === null || origins.includes(origin) || origin.replace(/^https?:\/\//, '') === host) return undefined;
  return `its Origin is "${origin}"`;
}
