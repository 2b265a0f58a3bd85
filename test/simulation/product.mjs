// The compiled modules, or a copy of them that a test has broken on purpose.
import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';

const dist = process.env.PERDURE_SIMULATED_DIST ?? resolve(import.meta.dirname, '../../.cache/modules');
const load = (path) => import(pathToFileURL(resolve(dist, path)).href);

export const { agent, askPerson, PerdureError, tool, workflow } = await load('index.js');
export const { scriptedModel } = await load('testing/scripted-model.js');
export const { startRuntime } = await load('api/runtime.js');
export const { chainHash } = await load('kernel/ids.js');
export const { SqliteDatabase } = await load('store/sqlite/database.js');
export const { SqlStore } = await load('store/sql-store.js');
export const { migrate } = await load('store/schema/migrations.js');
