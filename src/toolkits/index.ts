export type { NetworkRules } from '../net/guard.js';
export { fileTools } from './files.js';
export { httpTools } from './http.js';
export { openApiTools } from './openapi.js';
export type * from './options.js';
export { searchTools } from './search.js';
export { slackTools } from './slack.js';
export { sqlTools } from './sql.js';
