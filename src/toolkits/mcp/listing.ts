import type { Client, Tool as McpTool } from '@modelcontextprotocol/client';

/** What a server offers. */
export interface Listing {
  tools: McpTool[];
  instructions: string | undefined;
}

const LIST_MS = 60_000;
const LISTEN_MS = 2000;
/** For a server of an older revision that keeps no session, and so can neither announce a change nor date its list. */
const SESSIONLESS_FRESH_MS = 60_000;

/** Lists a server's tools, and knows when to list them again. */
export class Lister {
  readonly #client: Client;
  readonly #isSessionless: boolean;
  #freshUntil = Number.POSITIVE_INFINITY;
  #changed = false;
  #listening = false;
  #last: string | undefined;

  /** `client` has connected. */
  constructor(client: Client, isSessionless: boolean) {
    this.#client = client;
    this.#isSessionless = isSessionless;
    client.setNotificationHandler('notifications/tools/list_changed', () => {
      this.#changed = true;
    });
  }

  get stale(): boolean {
    return this.#changed || Date.now() >= this.#freshUntil;
  }

  async list(): Promise<Listing> {
    const client = this.#client;
    if (!client.getServerCapabilities()?.tools) return { tools: [], instructions: undefined };
    let tools = await this.#fetch();
    if (client.getProtocolEra() !== 'modern') return { tools, instructions: client.getInstructions() };
    // A change before the subscription began is never announced.
    if (!this.stale && (await this.#subscribe())) tools = await this.#fetch();
    // There is no session whose end would tell of a new release of the server, but other tools do.
    const text = JSON.stringify(tools);
    if (this.#last !== undefined && this.#last !== text) await client.discover({ timeout: LIST_MS }).catch(() => {});
    this.#last = text;
    return { tools, instructions: client.getDiscoverResult()?.instructions };
  }

  async #fetch(): Promise<McpTool[]> {
    this.#changed = false;
    const { tools, ttlMs } = await this.#client.listTools(undefined, { timeout: LIST_MS, cacheMode: 'refresh' });
    if (this.#client.getProtocolEra() === 'modern') this.#freshUntil = Date.now() + Number(ttlMs ?? 0);
    else if (this.#isSessionless) this.#freshUntil = Date.now() + SESSIONLESS_FRESH_MS;
    return tools;
  }

  /** The stateless revision announces changes only to a client that asks. True if a subscription began just now. */
  async #subscribe(): Promise<boolean> {
    if (this.#listening || !this.#client.getServerCapabilities()?.tools?.listChanged) return false;
    // Without a subscription, the list still expires.
    const subscription = await this.#client.listen({ toolsListChanged: true }, { timeout: LISTEN_MS }).catch(() => {});
    if (!subscription) return false;
    this.#listening = true;
    void subscription.closed.then(() => {
      this.#listening = false;
      this.#changed = true;
    });
    return true;
  }
}
