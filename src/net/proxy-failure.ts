import { messageOf, PerdureError } from '../kernel/errors.js';
import { isRecord } from '../kernel/json.js';
import { isOutageStatus } from './outage.js';
import type { ProxySetting } from './proxy-settings.js';

// A chain of causes can be a cycle.
const MOST_CAUSES = 8;

/** The proxy's own failure, if `error` is one or was caused by one. The request then never reached its server. */
export function proxyFailureOf(error: unknown, depth = 0): Error | undefined {
  if (!isRecord(error) || depth > MOST_CAUSES) return undefined;
  return error instanceof Error && 'proxyVariable' in error ? error : proxyFailureOf(error.cause, depth + 1);
}

export function proxyDown(proxy: ProxySetting, error: unknown): Error {
  const reason = messageOf(error instanceof AggregateError ? error.errors[0] : error).replace(/\.$/, '');
  return unconnected(proxy, `could not be reached (${reason}). Check that it is up, or change ${proxy.variable}.`);
}

export function proxyAnswered(proxy: ProxySetting, status: number, host: string): Error {
  if (isOutageStatus(status))
    return unconnected(proxy, `answered ${status} for ${host}. If the proxy cannot reach it, add it to NO_PROXY.`);
  const fix =
    status === 407
      ? `Check the user and password in ${proxy.variable}.`
      : 'Have the proxy allow that host, or add the host to NO_PROXY.';
  const error = new PerdureError('invalid_config', `${subjectOf(proxy)} answered ${status} for ${host}. ${fix}`);
  return Object.assign(error, { proxyVariable: proxy.variable });
}

/** Callers know the code of a refused connection to mean that nothing was sent, and that waiting may help. */
function unconnected(proxy: ProxySetting, what: string): Error {
  return Object.assign(new Error(`${subjectOf(proxy)} ${what}`), {
    code: 'ECONNREFUSED',
    proxyVariable: proxy.variable,
  });
}

function subjectOf({ variable, url }: ProxySetting): string {
  return `The proxy at ${url.host} (${variable})`;
}
