import { z } from 'zod';
import { isPassing, messageOf, passing } from '../kernel/errors.js';
import { misconfigured } from '../kernel/options.js';
import { type Credentials, credentialsSchema, secretsOf } from '../net/credentials.js';
import { type ForUser, type OnBehalf, onBehalf, withoutNames } from '../net/on-behalf.js';
import { isOutage } from '../net/outage.js';
import { keepingOut } from '../net/redaction.js';

export type GivenCredentials = Credentials | ForUser<Credentials>;

/** Not a union, whose error would not say which field is wrong. */
export const givenCredentials = z.custom<GivenCredentials>().transform((given, check): GivenCredentials => {
  if (typeof given === 'function') return given;
  const { data, error } = credentialsSchema.safeParse(given);
  for (const { path, message } of error?.issues ?? []) check.addIssue({ code: 'custom', path, message });
  return data ?? {};
});

/** The secrets that the runtime is told of. Those of a user are kept out call by call. */
export function fixedSecrets(given: GivenCredentials): string[] {
  return typeof given === 'function' ? [] : secretsOf(given);
}

/** Calls the function that was given for `option`. A failure names the option, and can still be waited out. */
export async function askFor<Value>(
  subject: string,
  option: string,
  make: ForUser<Value>,
  whom: OnBehalf,
): Promise<Value> {
  try {
    return await make(whom);
  } catch (cause) {
    const error = new Error(`${subject}: its "${option}" function failed: ${messageOf(cause)}`, { cause });
    throw isPassing(cause) || isOutage(cause) ? passing(error) : error;
  }
}

/** A lookup that found nothing must not become a call without credentials. */
const complete = credentialsSchema.refine((given) => {
  const values = Object.values(given);
  return values.length === 0 || values.some((value) => value !== undefined);
}, 'Each value is undefined. To send no credentials, give {}');

/** No message repeats a value. */
export async function credentialsFor(
  subject: string,
  make: ForUser<Credentials>,
  whom: OnBehalf,
): Promise<Credentials> {
  const { data, error } = complete.safeParse(await askFor(subject, 'credentials', make, whom));
  if (data) return data;
  const problems = error.issues.map(({ path, message }) => (path.length ? `"${path.join('.')}": ${message}` : message));
  throw misconfigured(subject, `its "credentials" function gave what cannot be sent. ${problems.join('; ')}.`);
}

/** Runs `send` with the credentials for this call. */
export async function withCredentials(
  subject: string,
  given: GivenCredentials | undefined,
  call: Partial<OnBehalf>,
  send: (credentials: Credentials | undefined) => Promise<string>,
): Promise<string> {
  if (typeof given !== 'function') return send(given);
  const whom = onBehalf(call);
  const credentials = await credentialsFor(subject, given, whom);
  return keepingOut(withoutNames(secretsOf(credentials), whom), () => send(credentials));
}
