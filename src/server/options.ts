import type { IncomingMessage } from 'node:http';
import type { StartOptions } from '../features/sessions/api.js';
import type { Role } from '../store/keys.js';

/** Who is asking. */
export interface Identity {
  tenant: string;
  role: Role;
  /** What the log records as `by`. With the role `user`, it is the `user` whose sessions the caller reaches. */
  name: string;
  /** With the role `user`: what each session that it starts is given. */
  bind?: StartOptions['bind'];
  metadata?: StartOptions['metadata'];
}

export interface JwtOptions {
  /** Where the issuer publishes its keys: an `https` URL, or `http` on loopback. */
  jwksUrl: string;
  issuer: string;
  audience: string;
  /** A claim's name, or a dotted path to one. Default `tenant`. */
  tenantClaim?: string;
  /** Holds a role, or a list of which the highest counts. Default `role`. */
  roleClaim?: string;
  /** Accepts the role `user`, as the token's `sub`. Off by default, since many issuers give that role to everyone. */
  users?: boolean;
}

/** For each caller with the role `user`, on each server. */
export interface UserLimits {
  /** It may use a minute's worth at once. A function gives each user a rate of its own. By default there is no limit. */
  requestsPerMinute?: number | ((caller: { tenant: string; user: string }) => number | undefined);
  /** Open streams and long polls. Default 20. */
  maxStreams?: number;
}

export type LogLevel = 'debug' | 'info' | 'warn' | 'error' | 'silent';

export interface LogOptions {
  /** Default `info`. */
  level?: LogLevel;
  /** Takes each line of JSON. By default they go to standard error. */
  write?(line: string): void;
}

export interface AppOptions {
  /** The path under which the app is mounted, such as `/agents`. */
  basePath?: string;
  /** Accepts tokens as well as keys, and makes one or the other required. */
  jwt?: JwtOptions;
  /**
   * Replaces keys and tokens with the host application's own sign-in. Return undefined to refuse.
   * Under `nodeHandler` and `serve`, `incoming` is Node's own request, with whatever middleware has put on it.
   */
  authenticate?(request: Request, incoming?: IncomingMessage): Identity | undefined | Promise<Identity | undefined>;
  /** The origins of web pages that may call the API, such as `https://app.example.com`. */
  cors?: readonly string[];
  /** The tenant that requests act for while there are no keys. Default `default`. */
  tenant?: string;
  /** For each tenant that has no limit of its own. By default there is none. */
  requestsPerSecond?: number;
  /** Open streams and long polls, for each tenant that has no limit of its own. Default 10,000. */
  maxStreams?: number;
  users?: UserLimits;
  /** How often an idle stream is sent a comment. Default 15. */
  heartbeatSeconds?: number;
  /** Lets MCP clients answer requests, approvals included. Off by default, since the client is usually a model. */
  mcpAnswers?: boolean;
  log?: LogOptions;
}
