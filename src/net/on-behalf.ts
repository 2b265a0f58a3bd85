import type { Served } from '../kernel/served.js';

/** Whom a request is made for. */
export interface OnBehalf extends Pick<Served, 'user' | 'metadata' | 'context'> {
  tenant: string;
}

/** Gives the credentials of one user. It is called each time that they are needed, and what it gives is never stored. */
export type ForUser<Value> = (whom: OnBehalf) => Value | PromiseLike<Value>;

/** A program that tests a tool may give it a call that names no one. */
export function onBehalf({ tenant = 'default', user, metadata = {}, context }: Partial<OnBehalf> = {}): OnBehalf {
  return { tenant, user, metadata, context };
}

/** A header that only says whom a request is for is no secret, and hiding it would spoil honest results. */
export function withoutNames(values: readonly string[], { tenant, user, metadata }: OnBehalf): string[] {
  const names = [tenant, user, ...Object.values(metadata)];
  return values.filter((value) => !names.includes(value));
}
