export type { NetworkRules } from '../net/guard.js';
export type * from './options.js';
