import type { ForUser } from '../../net/on-behalf.js';
import { type AdapterOptions, checkKeys, isRecord, misconfigured, subjectOf } from '../adapter.js';

type HeaderValues = Readonly<Record<string, string>>;

export interface A2AAgentOptions
  extends Pick<AdapterOptions, 'name' | 'description' | 'forUsers' | 'input' | 'secrets'> {
  /** Sent with every request, and kept out of the log. A function is called each time, for tokens that expire. */
  headers?: HeaderValues | (() => HeaderValues | Promise<HeaderValues>);
  /** The address to call, in place of the card's. It is needed if the card names another origin than its own. */
  endpoint?: string;
  /** The agent takes a repeated message id once, so a send that was cut off can be repeated. Perdure's cards say so. */
  idempotent?: boolean;
  /** The longest wait between two looks at a task. Default 30. */
  pollSeconds?: number;
}

export interface A2AAgentForUsers extends Omit<A2AAgentOptions, 'headers'> {
  /** Sent with every request, and kept out of the log. A function is called each time, and can give each user's own. */
  headers?: HeaderValues | ForUser<HeaderValues>;
}

const OPTIONS = [
  'name',
  'description',
  'forUsers',
  'input',
  'secrets',
  'headers',
  'endpoint',
  'idempotent',
  'pollSeconds',
];

export function checkOptions(url: string, options: A2AAgentForUsers): void {
  const subject = subjectOf('A2A agent', options);
  checkKeys(subject, options, OPTIONS);
  const { headers = {}, endpoint = url, pollSeconds = 1 } = options;
  for (const address of [url, endpoint]) {
    if (!/^https?:\/\/[^@/]+(\/|$)/.test(address) || !URL.canParse(address))
      throw misconfigured(subject, 'its address must start with http:// or https://, and hold no password.');
  }
  if (typeof headers !== 'function' && !(isRecord(headers) && Object.values(headers).every(isSet)))
    throw misconfigured(subject, 'each of "headers" must be text. Is a variable of the environment unset?');
  if (!(pollSeconds > 0 && Number.isFinite(pollSeconds)))
    throw misconfigured(subject, '"pollSeconds" must be above 0.');
}

/** A template makes `Bearer undefined` of an unset variable, and that word would then be redacted from every message. */
function isSet(value: unknown): boolean {
  return typeof value === 'string' && !value.endsWith(' undefined');
}

/** The credentials among the headers, without a scheme such as `Bearer`. */
export function secretsOf({ headers = {}, secrets = [] }: Pick<A2AAgentForUsers, 'headers' | 'secrets'>): string[] {
  const credentials = Object.entries(headers).filter(([name]) => /auth|key|token|secret|cookie/i.test(name));
  return credentials.map(([, value]) => String(value).replace(/^\w+ /, '')).concat(secrets);
}
