import type { Commit } from '../kernel/store.js';
import { binaryArray, numberArray } from './postgres-arrays.js';
import { NOW_MS, type Statement } from './postgres-statements.js';

// It passes over rows that others have locked, so it never waits and needs no time limits, nor a transaction around it.
const APPEND = `with given as (
    select * from unnest($1::text[], $2::bigint[], $3::bigint[], $4::bigint[], $5::bigint[], $6::text[], $7::int[], $8::text[])
      as given (uid, epoch, number, after, added, head, progress, summary)
  ), free as materialized (
    select uid from perdure.sessions where uid = any($1) for no key update skip locked
  ), advanced as (
    update perdure.sessions s
    set seq = after + added, head = coalesce(given.head, s.head), commits = number, crashes = crashes * (1 - progress),
      summary = given.summary, updated_at = ${NOW_MS}
    from given
    where s.uid = any(array(select uid from free)) and s.uid = given.uid
      and s.epoch = given.epoch and owner is not null and commits + 1 = number and seq = after
    returning s.uid, delivered
  ), inserted as (
    insert into perdure.events (uid, seq, type, time, hash, data)
    select * from unnest($9::text[], $10::bigint[], $11::text[], $12::bigint[], $13::text[], $14::text[])
      as event (uid, seq, type, time, hash, data)
    where uid in (select uid from advanced)
  )
  select uid, delivered from advanced where (select set_config('synchronous_commit', 'on', true)) = 'on'`;

/** What `append` does, as one statement and so one round trip. It gives `uid` and `delivered` for each commit written. */
export function appendStatement(commits: readonly Commit[]): Statement {
  const events = commits.flatMap((commit) => commit.events);
  const values = [
    binaryArray(commits.map(({ uid }) => uid)),
    numberArray(commits.map(({ epoch }) => epoch)),
    numberArray(commits.map(({ number }) => number)),
    numberArray(commits.map(({ after }) => after)),
    numberArray(commits.map(({ events }) => events.length)),
    binaryArray(commits.map(({ events }) => events.at(-1)?.hash ?? null)),
    numberArray(commits.map(({ progress }) => (progress ? 1 : 0))),
    binaryArray(commits.map(({ summary }) => JSON.stringify(summary))),
    binaryArray(commits.flatMap(({ uid, events }) => events.map(() => uid))),
    numberArray(events.map(({ seq }) => seq)),
    binaryArray(events.map(({ type }) => type)),
    numberArray(events.map(({ time }) => time)),
    binaryArray(events.map(({ hash }) => hash)),
    binaryArray(events.map(({ data }) => data)),
  ];
  return { text: APPEND, values };
}
