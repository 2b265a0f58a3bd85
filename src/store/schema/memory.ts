import type { Dialect } from '../database.js';

/**
 * The tables of long-term memory. Every key starts with the scope, so a search reads nothing of any other.
 *
 * - `memory_scopes` is the lock that a scope's writers take, and the totals that its ranking needs.
 * - `memories` are numbered in the order of their arrival. `terms` says where each is in the index.
 * - `memory_terms` is the full-text index: for a term and a block of numbers, the memories that hold it.
 * - `memory_vectors` are embeddings, one signed byte for each dimension.
 * - `memory_sketches` are the index of the vectors: for a full block of numbers, a bit for each dimension of each.
 */
export function memoryTables({ key, integer, bytes }: Dialect): string {
  return `
    create table perdure.memory_scopes (
      scope ${key} primary key,
      tenant ${key} not null,
      name ${key} not null,
      memories ${integer} not null,
      words ${integer} not null,
      latest ${integer} not null
    );

    create index memory_scopes_of_tenant on perdure.memory_scopes (tenant, name);

    create table perdure.memories (
      scope ${key} not null,
      number ${integer} not null,
      id ${key} not null,
      topic ${key},
      time ${integer} not null,
      expires_at ${integer},
      words integer not null,
      body text not null,
      terms text not null,
      primary key (scope, number),
      unique (id, scope)
    );
    create index memories_topic on perdure.memories (topic, scope) where topic is not null;
    create index memories_expiry on perdure.memories (scope, expires_at) where expires_at is not null;

    create table perdure.memory_terms (
      scope ${key} not null,
      term ${key} not null,
      block ${integer} not null,
      postings ${bytes} not null,
      primary key (scope, term, block)
    );

    create table perdure.memory_vectors (
      scope ${key} not null,
      number ${integer} not null,
      model ${key} not null,
      embedding ${bytes} not null,
      primary key (scope, number)
    );

    create table perdure.memory_sketches (
      scope ${key} not null,
      block ${integer} not null,
      model ${key} not null,
      digest ${key} not null,
      sketch ${bytes} not null,
      primary key (scope, block, model)
    );`;
}
