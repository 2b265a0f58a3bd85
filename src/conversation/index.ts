// What the console imports as "#conversation". It is no part of the package's exports.
export { ConversationFold, textOf } from './fold.js';
export type { CallItem, Change, Input, ReplyItem } from './items.js';
export { asKnown } from './known-event.js';
export { type ProviderUse, providerUseOf } from './provider-use.js';
export { behindText, sleepName } from './sleep-name.js';
