import type { Commit } from '../../kernel/store.js';
import { type Appended, eventRows } from '../commit/append.js';
import { numberArray } from './arrays.js';
import type { Connection } from './connection.js';
import { NOW_MS } from './statements.js';

/** Ids, hashes and JSON hold no line break, and lines are cheaper to write than an array is. A dash stands for null. */
const lines = (parameter: number): string => `string_to_array($${parameter}, chr(10), '-')`;

// It passes over rows that others have locked, so it need not lock in any order. The lateral join and the `ctid` keep the
// planner from scanning a table that was small when it planned.
const APPEND = `with given as (
    select * from unnest(${lines(1)}, ${lines(2)}, ${lines(3)}, $4::bigint[], $5::bigint[], $6::bigint[], $7::int[], $8::int[])
      as given (uid, head, summary, epoch, number, after, added, progress)
  ), held as materialized (
    select given.*, place from given, lateral (
      select ctid as place from perdure.sessions
      where uid = given.uid and epoch = given.epoch and owner is not null and commits + 1 = number and seq = after
      for no key update skip locked
    ) locked
  ), advanced as (
    update perdure.sessions s
    set seq = after + added, head = coalesce(held.head, s.head), commits = number, crashes = crashes * (1 - progress),
      summary = held.summary, updated_at = (select ${NOW_MS})
    from held where s.ctid = any(array(select place from held)) and s.ctid = place and s.uid = held.uid
    returning s.uid, delivered
  ), inserted as (
    insert into perdure.events (uid, hash, data, type, seq, time)
    select * from unnest(${lines(9)}, ${lines(10)}, ${lines(11)}, array(select json_array_elements_text($12)), $13::bigint[], $14::bigint[])
      as event (uid, hash, data, type, seq, time)
    where uid in (select uid from advanced)
  )
  select coalesce(json_agg(json_build_array(uid, delivered)), '[]') as appended from advanced`;

/** What `append` does, as one statement and so one round trip. */
export async function appendAtOnce(connection: Connection, commits: readonly Commit[]): Promise<Appended> {
  const events = eventRows(commits);
  const values = [
    commits.map(({ uid }) => uid).join('\n'),
    commits.map(({ events }) => events.at(-1)?.hash ?? '-').join('\n'),
    commits.map(({ summary }) => JSON.stringify(summary)).join('\n'),
    numberArray(commits.map(({ epoch }) => epoch)),
    numberArray(commits.map(({ number }) => number)),
    numberArray(commits.map(({ after }) => after)),
    numberArray(commits.map(({ events }) => events.length)),
    numberArray(commits.map(({ progress }) => (progress ? 1 : 0))),
    events.map(({ uid }) => uid).join('\n'),
    events.map(({ hash }) => hash).join('\n'),
    events.map(({ data }) => data).join('\n'),
    JSON.stringify(events.map(({ type }) => type)),
    numberArray(events.map(({ seq }) => seq)),
    numberArray(events.map(({ time }) => time)),
  ];
  const [row] = await connection.askAlone<{ appended: [uid: string, delivered: number][] }>({ text: APPEND, values });
  return new Map(row?.appended);
}
