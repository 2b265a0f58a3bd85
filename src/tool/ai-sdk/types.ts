import { GATE_RULES, type ServingToolOptions } from '../tool.js';

/** Perdure's own options, which a program adds to an AI SDK tool by spreading it. */
export const OWN_OPTIONS = [...GATE_RULES, 'returnDirect'] as const;

// biome-ignore lint/suspicious/noExplicitAny: the SDK's own `tool()` has typed these, and its releases differ in them
type Typed = any;

/** What `tool()` or `dynamicTool()` of the `ai` package gives, in release 6 or 7, with any of Perdure's own options. */
export interface AiSdkTool extends Pick<ServingToolOptions<Typed, unknown>, (typeof OWN_OPTIONS)[number]> {
  description?: string | ((options: Typed) => string);
  inputSchema: object;
  contextSchema?: object;
  needsApproval?: boolean | ((input: Typed, options: Typed) => boolean | PromiseLike<boolean>);
  execute?: (input: Typed, options: Typed) => unknown;
  toModelOutput?: (options: Typed) => unknown;
}

/** The SDK's tools have no names of their own, so they come in a record. */
export type AiSdkTools = Readonly<Record<string, AiSdkTool>>;
