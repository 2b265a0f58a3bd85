import type { AuditFilter, AuditHead, AuditVerdict } from '../features/audit/api.js';
import type { AuditEntry } from '../trace/audit.js';
import type { Transport } from './transport.js';

/** Who did what in one tenant, from its sessions' logs and the record of operators' actions. Over HTTP it needs the admin role. */
export class AuditHandle {
  readonly #transport: Transport;

  /** @internal */
  constructor(transport: Transport) {
    this.#transport = transport;
  }

  /** Oldest first, read as they are taken. Over HTTP it rejects if the connection breaks before the end. */
  entries(filter: AuditFilter = {}): AsyncGenerator<AuditEntry> {
    return this.#transport.auditEntries(filter);
  }

  /** Checks the hash chain of every log, or of one session's tree. `anchors` are the `heads` of an earlier verdict. */
  verify(options: { session?: string; anchors?: readonly AuditHead[] } = {}): Promise<AuditVerdict> {
    return this.#transport.call('POST /v1/audit/verify', {}, options);
  }
}
