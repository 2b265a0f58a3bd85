export type { Answer, Decision, Event, Request, RequestKind, Status, StopReason, Usage } from '../kernel/events.js';
export type * from '../runtime/api.js';
export type { ApiKey, Role } from '../store/keys.js';
export type { Assignment } from '../team/assignment.js';
export type * from '../team/board/api.js';
export type * from '../team/schedule/api.js';
export { type AgentInfo, type Client, createClient } from './client.js';
export { type ClientErrorCode, PerdureError } from './error.js';
export type { ClientOptions, RequestOptions } from './http.js';
