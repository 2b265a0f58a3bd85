import type { z } from 'zod';
import type { Tenant } from '../../api/tenant.js';
import type { Core } from '../../runtime/core.js';
import type { StaffRole } from '../../store/keys.js';
import type { Caller } from '../access.js';
import type { Hold } from '../streams.js';

/** Whom one MCP server speaks for: one request over HTTP, or the whole connection over stdio. */
export interface Peer {
  core: Core;
  tenant: Tenant;
  caller: Caller;
  /** It may answer requests, which are otherwise for people. */
  answers: boolean;
  /** Takes a place among the responses that stay open, where those are limited. */
  hold?(): Promise<Hold>;
}

export interface ToolCall extends Peer {
  /** What the log records as `by`. */
  by: string;
  signal: AbortSignal;
  /** Set if the client asked to hear of progress. */
  progress?(progress: number, message: string): Promise<void>;
}

export interface McpTool<Input = unknown> {
  name: string;
  description: string;
  /** The least role that is offered it. A viewer's tools only read. */
  role: StaffRole;
  /** The role `user` is offered it too. The peer's `tenant` is then that user's part. */
  users?: true;
  input: z.ZodType<Input>;
  run(input: Input, call: ToolCall): Promise<object>;
}

/** Ties the type of `run`'s input to the schema. */
export function mcpTool<Input>(tool: McpTool<Input>): McpTool {
  return tool;
}
