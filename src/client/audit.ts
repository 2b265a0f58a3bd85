import type { AuditFilter } from '../runtime/audit.js';
import type { AuditHead, AuditVerdict } from '../runtime/audit-verify.js';
import type { AuditEntry } from '../trace/audit.js';
import { textOf } from './archive.js';
import { type Http, withQuery } from './http.js';

/** The audit of the caller's tenant. It needs the admin role. */
export class RemoteAudit {
  readonly #http: Http;

  /** @internal */
  constructor(http: Http) {
    this.#http = http;
  }

  /** Oldest first. It rejects if the connection breaks before the end. */
  async *entries(filter: AuditFilter = {}): AsyncGenerator<AuditEntry> {
    let rest = '';
    for await (const piece of textOf(this.#http, withQuery('/v1/audit', filter))) {
      const lines = piece.split('\n');
      lines[0] = rest + lines[0];
      rest = lines.pop() ?? '';
      for (const line of lines) yield JSON.parse(line);
    }
  }

  verify(options: { session?: string; anchors?: readonly AuditHead[] } = {}): Promise<AuditVerdict> {
    return this.#http.json('POST', '/v1/audit/verify', { body: options, idempotent: true });
  }
}
