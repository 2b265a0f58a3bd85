import { many } from './many.bench.mjs';

export default (bench) =>
  bench.stores.hasPostgres() && many(bench, 'postgres', ['perdure', 'dbos', 'langgraph', 'bare']);
