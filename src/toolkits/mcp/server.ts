import { messageOf } from '../../kernel/errors.js';
import { redactedData } from '../../net/redaction.js';
import { ToolkitPause } from '../../tool/pause.js';
import type { ToolkitContext } from '../../tool/tool.js';
import { type Loan, ServerAccess } from './access.js';
import { Caller } from './caller.js';
import type { Listing } from './listing.js';
import { SignInNeeded } from './oauth/bearer.js';
import { askToSignIn, listingKey, wasRefused } from './oauth/sign-in.js';
import { isPersonal, type McpServerForUsers } from './options.js';

/** One MCP server, as its toolkit uses it. This module loads the client, so it is imported only when a turn needs it. */
export class McpServer {
  readonly caller: Caller;
  readonly #access: ServerAccess;
  readonly #redacted = new WeakMap<Listing, Listing>();

  constructor(name: string, options: McpServerForUsers) {
    this.#access = new ServerAccess(name, options);
    this.caller = new Caller(this.#access);
  }

  /** The same object until the offer to this user changes. Undefined if the turn is to go on without the server. */
  listing(context: ToolkitContext): Promise<Listing | undefined> {
    return this.#use(context, async ({ connection, secrets }) => {
      const listing = await connection.listing();
      const clean = this.#redacted.get(listing) ?? redactedData(listing, secrets);
      this.#redacted.set(listing, clean);
      return clean;
    });
  }

  /** Rejects unless the server answers now. */
  async confirm(context: ToolkitContext): Promise<void> {
    await this.#use(context, ({ connection }) => connection.confirm());
  }

  close(): Promise<void> {
    this.caller.close();
    return this.#access.close();
  }

  async #use<Value>(context: ToolkitContext, work: (loan: Loan) => Promise<Value>): Promise<Value | undefined> {
    const { name, subject, options } = this.#access;
    try {
      return await this.#access.use(context, work);
    } catch (error) {
      const { turn, standIn, database } = context;
      if (standIn && isPersonal(options))
        return void process.emitWarning(`${subject} is left out, since it needs a user. ${messageOf(error)}`);
      const account = this.#access.accountOf(context);
      if (!(error instanceof SignInNeeded) || !turn || !account) throw error;
      if (wasRefused(turn, name)) return undefined;
      throw new ToolkitPause(error.message, async () => {
        await askToSignIn(turn, listingKey(turn, account), { database, account, need: error.need });
      });
    }
  }
}
