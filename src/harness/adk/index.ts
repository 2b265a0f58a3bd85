export { type AdkOptions, fromAdk } from './agent.js';
