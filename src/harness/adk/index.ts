export { fromAdk } from './agent.js';
export type { AdkOptions } from './options.js';
