import type { Dialect } from '../database.js';

/** Where in its board's log each finished task ended, so that a board need not keep them in its fold. */
export function finishedTasksTable({ key, integer }: Dialect): string {
  return `
    create table perdure.finished_tasks (
      uid ${key} not null,
      id ${key} not null,
      seq ${integer} not null,
      primary key (uid, id)
    );
    create index finished_tasks_newest on perdure.finished_tasks (uid, seq);`;
}
