export { type LoadedAgents, type LoadOptions, loadAgents } from './load.js';
