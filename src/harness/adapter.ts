// What the built-in adapters may use: the public interface, and a few plain functions and events that are no part of it.
export { FILE_LEFT_OUT, isAddress, type MessagePart, partsOf, partsProblem } from '../agent/input.js';
export { isEvent, isOneOf } from '../conversation/known-event.js';
export { isPassing, messageOf, passing, reviveError } from '../kernel/errors.js';
export { asText, isRecord, sameJson, toJson } from '../kernel/json.js';
export { REDACTED } from '../kernel/keys.js';
export { importOptional, LANGGRAPH, warnIfOld } from '../kernel/optional.js';
export { checkKeys, misconfigured } from '../kernel/options.js';
export { inPackage } from '../kernel/package.js';
export { ModelCompleted, ModelDelta, ModelStarted } from '../model/events.js';
export { tryJson } from '../net/exact-json.js';
export { proxiedFetch } from '../net/proxy.js';
export { retryAfterMs, waitingOut } from '../net/retry-after.js';
export { expiryOf } from '../tool/tool.js';
export * from './events.js';
export { ADAPTER_OPTIONS, checkRepeatable, subjectOf } from './harness.js';
export * from './index.js';
export { statusOf, type Verdict } from './model-call.js';
export { classesOf, type ErrorClass } from './thrown.js';
