import type { Client, Role } from 'perdure/client';
import { createContext, useContext } from 'react';

export type Caller = Awaited<ReturnType<Client['me']>>;

const ROLES: readonly Role[] = ['viewer', 'operator', 'admin'];

/** Who acted, for the log of a server without keys. One with keys records the key's name instead. */
export const BY = { by: 'console' };

export const CallerContext = createContext<Caller>({ tenant: '', role: 'viewer', name: null });

/** Why the caller may not do something, or undefined if it may. The server has the last word. */
export function useRefusal(needed: Role = 'viewer'): string | undefined {
  const { role } = useContext(CallerContext);
  return ROLES.indexOf(role) < ROLES.indexOf(needed)
    ? `This needs the ${needed} role, and yours is ${role}.`
    : undefined;
}
