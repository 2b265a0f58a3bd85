import { PerdureError } from '../kernel/errors.js';
import type { Database, Parameter } from './database.js';

/** A view of `database` that runs `select` statements and refuses all else. */
export function readOnly(database: Database): Database {
  const { dialect, location } = database;
  const refuse = async (): Promise<never> => {
    throw new PerdureError('store_failed', `Cannot write to the store ${location}: it was opened only to be read.`);
  };
  return {
    dialect,
    location,
    all: <Result>(text: string, parameters?: readonly Parameter[]): Promise<Result[]> =>
      /^\s*select\b/.test(text) ? database.all<Result>(text, parameters) : refuse(),
    insert: refuse,
    update: refuse,
    script: refuse,
    transaction: refuse,
    migrate: refuse,
    schemaVersion: () => database.schemaVersion(),
    loadExtension: database.loadExtension?.bind(database),
    publish: () => {},
    subscribe: (listener) => database.subscribe(listener),
    close: () => database.close(),
  };
}
