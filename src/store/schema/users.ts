import type { Dialect } from '../database.js';

/** `sessions.end_user` is the user whose own session it is, so that each user's are listed from an index. */
export function endUserColumn({ key }: Dialect): string {
  return `
    alter table perdure.sessions add column end_user ${key};
    create index sessions_of_user on perdure.sessions (tenant, end_user, created_at, uid) where end_user is not null;`;
}
