import { digest } from '../../kernel/ids.js';
import { canonical, isRecord } from '../../kernel/json.js';
import { misconfigured } from '../../kernel/options.js';
import { type OnBehalf, onBehalf, withoutNames } from '../../net/on-behalf.js';
import { redactedError, spellingsOf } from '../../net/redaction.js';
import type { Database } from '../../store/database.js';
import { withoutScheme } from '../secret-names.js';
import { askFor } from '../user-credentials.js';
import { subjectOf } from './config.js';
import { McpConnection } from './connection.js';
import { withGrant } from './oauth/bearer.js';
import type { Grant } from './oauth/grants.js';
import type { Account } from './oauth/vault.js';
import { checkHeaders, isPersonal, type McpServerForUsers, type McpServerOptions } from './options.js';
import { ConnectionPool } from './pool.js';

export type Visitor = Partial<OnBehalf> & { database: Database };

/** A connection, lent for one piece of work. */
export interface Loan {
  connection: McpConnection;
  /** The user's credentials, which must be kept out of whatever the server says. */
  secrets: readonly string[];
  /** Brings the connection's token up to date, after a long wait. */
  refresh?(): Promise<void>;
}

/** The way to one server: a connection that all sessions share, or one for each user and each set of credentials. */
export class ServerAccess {
  readonly name: string;
  readonly subject: string;
  readonly options: McpServerForUsers;
  readonly #pool: ConnectionPool;
  #shared: McpConnection | undefined;

  constructor(name: string, options: McpServerForUsers) {
    this.name = name;
    this.subject = subjectOf(name);
    this.options = options;
    this.#pool = new ConnectionPool(options.maxConnections ?? 200, options.idleSeconds ?? 300);
  }

  /** Undefined for a server without `oauth`. */
  accountOf(visitor: Partial<OnBehalf>): Account | undefined {
    const { url, oauth } = this.options;
    const { tenant, user } = onBehalf(visitor);
    return url && oauth ? { tenant, user, server: this.name, url, oauth } : undefined;
  }

  /** Throws `SignInNeeded` if the user must sign in. The user's credentials are kept out of any error. */
  async use<Value>(visitor: Visitor, work: (loan: Loan) => Promise<Value>): Promise<Value> {
    const whom = onBehalf(visitor);
    const headers = await this.#headersFor(whom);
    const open = (): McpConnection => new McpConnection(this.subject, { ...this.options, headers });
    if (!isPersonal(this.options)) {
      this.#shared ??= open();
      return work({ connection: this.#shared, secrets: [] });
    }

    const made = typeof this.options.headers === 'function' ? Object.values(headers ?? {}) : [];
    const secrets = withoutNames(made.map(withoutScheme), whom).flatMap(spellingsOf);
    const lend = (grant?: Grant, latest?: () => Promise<Grant | undefined>): Promise<Value> => {
      // A refreshed token stays on its connection, so that the server's session does too.
      const key = digest(canonical([whom.tenant, whom.user ?? null, headers ?? null, grant?.id ?? null]));
      return this.#pool.use(key, open, (connection) => {
        const present = (current: Grant | undefined): void => {
          if (!current || current.id !== grant?.id) return;
          connection.bearer = current.tokens.access_token;
          secrets.push(...spellingsOf(connection.bearer));
        };
        present(grant);
        return work({ connection, secrets, refresh: latest && (async () => present(await latest())) });
      });
    };
    const account = this.accountOf(whom);
    try {
      if (!account) return await lend();
      return await withGrant(visitor.database, account, (grant, grants) => lend(grant, () => grants.current()));
    } catch (error) {
      throw redactedError(error, secrets);
    }
  }

  async close(): Promise<void> {
    await Promise.all([this.#shared?.close(), this.#pool.close()]);
  }

  async #headersFor(whom: OnBehalf): Promise<McpServerOptions['headers']> {
    const { headers } = this.options;
    if (typeof headers !== 'function') return headers;
    const made = await askFor(this.subject, 'headers', headers, whom);
    if (!isRecord(made) || made instanceof Headers)
      throw misconfigured(this.subject, 'its "headers" function must give a plain object, with a value for each name.');
    checkHeaders(this.subject, made);
    return { ...made };
  }
}
