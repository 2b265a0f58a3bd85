import type { Effect } from '../kernel/step.js';
import type { Credentials } from '../net/credentials.js';
import type { NetworkRules } from '../net/guard.js';
import type { Approver } from '../tool/tool.js';
import type { ToolOverride } from './overrides/options.js';

/** What every toolkit takes. Every option can be plain data, so an agent file can hold it. */
export interface ToolkitOptions {
  /** Starts its tools' names, so that an agent can have two toolkits of one kind. By default as in `files_read`. */
  name?: string;
  /** Which calls a person must approve: all, those that are not `read`, or those of the tools listed. Default none. */
  approval?: boolean | 'writes' | readonly string[];
  /** With `user`, the session's user may give those approvals, without edits. By default only operators may. */
  approver?: Approver;
  /** Whether results hold text that outsiders wrote. By default true, but for files and SQL. */
  untrusted?: boolean;
  /** `once`, `spends`, `recheck` and `approvals`, by the tool's name. */
  overrides?: Readonly<Record<string, ToolOverride>>;
}

export interface RequestLimits {
  /** For one request, redirects included. Waits for a rate limit may take as long again. Default 30. */
  timeoutSeconds?: number;
  /** The most that is read of a reply, after decompression. Default 2 MB. */
  maxBytes?: number;
}

export interface HttpToolsOptions extends ToolkitOptions, RequestLimits, NetworkRules {
  /** By origin, as in `https://api.example.com`. A bare host means HTTPS. */
  credentials?: Readonly<Record<string, Credentials>>;
  /** What is allowed besides GET. Default none. */
  methods?: readonly ('POST' | 'PUT' | 'PATCH' | 'DELETE')[];
}

export interface OperationOverride extends ToolOverride {
  name?: string;
  description?: string;
  effect?: Effect;
}

export interface OpenApiToolsOptions extends ToolkitOptions, RequestLimits, Pick<NetworkRules, 'privateAddresses'> {
  /** An OpenAPI 3.0, 3.1 or 3.2 document in JSON or YAML: its path, its URL, or the document itself. */
  spec: string | Readonly<Record<string, unknown>>;
  /** Replaces every server that the document names. By default the first for each operation. */
  baseUrl?: string;
  credentials?: Credentials;
  /** The operations to offer, each by its `operationId` or as in `GET /pets/{id}`. Default all. */
  operations?: readonly string[];
  /** By operation, named in the same way. */
  overrides?: Readonly<Record<string, OperationOverride>>;
  /** Carries the call's idempotency key on all but reads. Default `Idempotency-Key`. */
  idempotencyHeader?: string | false;
}

export interface FileToolsOptions extends ToolkitOptions {
  /** The folder outside which nothing can be reached. */
  root: string;
  /** Adds tools that write and edit. */
  write?: boolean;
  /** Lets it reach names that start with a dot, such as `.env` and `.git`. */
  hidden?: boolean;
  /** The largest file that is read, searched or written. Default 10 MB. */
  maxBytes?: number;
}

export interface SqlToolsOptions extends ToolkitOptions {
  /** A SQLite file or a `postgres://` URL. */
  db: string;
  /** Default 200. */
  maxRows?: number;
  /** Default 10. */
  timeoutSeconds?: number;
}

export interface SearchToolsOptions extends ToolkitOptions, RequestLimits, Pick<NetworkRules, 'privateAddresses'> {
  provider: 'searxng' | 'brave';
  /** The endpoint, as in `https://searx.example.com/search`. Brave's is known. */
  url?: string;
  /** Brave's subscription token, or a bearer token for a proxy in front of SearXNG. */
  apiKey?: string;
  /** Default 8. */
  maxResults?: number;
}

export interface SlackConnection {
  /** A bot token. By default `SLACK_BOT_TOKEN`. */
  token?: string;
  /** By default `https://slack.com/api/`. */
  apiUrl?: string;
}

export interface SlackToolsOptions extends ToolkitOptions, SlackConnection {
  /** The channels that can be reached: for each, the name that the model uses and Slack's id. */
  channels: Readonly<Record<string, string>>;
  /** Adds a tool that posts: to all of `channels`, or to those listed. */
  post?: boolean | readonly string[];
}
