// The demo's own data, in JSON files beside Perdure's store, so that it too outlives a restart.
import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';

const pathOf = (name: string) => `.perdure/${name}.json`;

/** What was last saved under this name. The first time, it saves `initial`. */
export function load<Value>(name: string, initial: Value): Value {
  if (!existsSync(pathOf(name))) save(name, initial);
  return JSON.parse(readFileSync(pathOf(name), 'utf8'));
}

export function save(name: string, value: unknown): void {
  mkdirSync('.perdure', { recursive: true });
  writeFileSync(`${pathOf(name)}.new`, JSON.stringify(value), { mode: 0o600 });
  renameSync(`${pathOf(name)}.new`, pathOf(name));
}
