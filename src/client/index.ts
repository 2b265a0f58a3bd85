export type { StoredError } from '../kernel/errors.js';
export type {
  Answer,
  Decision,
  Event,
  Held,
  Request,
  RequestKind,
  Status,
  StopReason,
  Usage,
} from '../kernel/events.js';
export type { Json } from '../kernel/json.js';
export type { Memory, NewMemory, Recalled, RecallOptions, StoredMemory } from '../memory/api.js';
export type * from '../prompts/api.js';
export type * from '../runtime/api.js';
export type { AuditFilter } from '../runtime/audit.js';
export type { AuditHead, AuditVerdict } from '../runtime/audit-verify.js';
export type * from '../runtime/evals/api.js';
export type { SessionDiff, SessionTree } from '../runtime/family.js';
export type { Imported, ImportOptions } from '../runtime/import.js';
export type { PruneOptions, Removal } from '../runtime/remove.js';
export type { Spend, SpendLine, SpendOptions } from '../runtime/spend.js';
export type { Switch, SwitchKind, SwitchOptions } from '../runtime/switches.js';
export type { Budget, Caps } from '../store/budgets.js';
export type { ApiKey, Role } from '../store/keys.js';
export type { Assignment } from '../team/assignment.js';
export type * from '../team/board/api.js';
export type * from '../team/schedule/api.js';
export type { ForkEffects } from '../tool/fork-effects.js';
export type { AuditEntry, AuditKind } from '../trace/audit.js';
export type { Cost } from '../trace/cost.js';
export type { ExactRequest } from '../trace/request-change.js';
export type { Span, SpanKind, Trace, TraceOptions } from '../trace/span.js';
export type { RemoteAudit } from './audit.js';
export type { RemoteBudgets } from './budgets.js';
export { type AgentInfo, type Client, createClient } from './client.js';
export { type ClientErrorCode, PerdureError } from './error.js';
export type { ClientOptions, RequestOptions } from './http.js';
export type { RemoteKeys } from './keys.js';
export type { RemoteSwitches } from './switches.js';
