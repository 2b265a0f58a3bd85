import type { Fields } from '../kernel/events.js';
import { isRecord } from '../kernel/json.js';
import { checkChoice, checkKeys, misconfigured } from '../kernel/options.js';
import type { Turn } from '../kernel/turn.js';
import { isRedone, REDONE } from './fork-effects.js';
import { matchesAny } from './glob.js';
import { type ArgumentScope, checkScope, outOfScope } from './scope.js';
import { isTainted, TAINT } from './taint.js';
import type { Tool } from './tool.js';

/** What an agent may do with its tools. It is plain data. In a tool's name, `*` stands for any text. */
export interface Policy {
  /** Only these may be called. By default, all. */
  allow?: readonly string[];
  /** These may not, whatever allows them. */
  deny?: readonly string[];
  /** These need a person's approval. */
  ask?: readonly string[];
  /** Limits on arguments. */
  scopes?: readonly ArgumentScope[];
  /** What becomes of outward calls once the session has read untrusted content. By default they run. */
  whenTainted?: 'ask' | 'deny';
}

/** A call must satisfy every layer. It satisfies one if any of its policies, which are an agent's roles, permits it. */
export type Layers = readonly (readonly Policy[])[];

/** Undefined means that the call may run. */
export type Permission = { denied: string } | { ask: string } | undefined;

export function checkPolicy(subject: string, policy: Policy): void {
  checkKeys(subject, policy, ['allow', 'deny', 'ask', 'scopes', 'whenTainted']);
  for (const list of ['allow', 'deny', 'ask'] as const) checkNames(subject, list, policy[list]);
  checkChoice(subject, 'whenTainted', policy.whenTainted, ['ask', 'deny']);
  const { scopes = [] } = policy;
  if (!Array.isArray(scopes)) throw misconfigured(subject, '"scopes" must be a list.');
  for (const [index, scope] of scopes.entries()) {
    checkScope(`${subject}, in scope ${index + 1}`, scope);
    checkNames(`${subject}, in scope ${index + 1}`, 'tools', scope.tools);
  }
}

export function checkNames(subject: string, option: string, names: unknown): void {
  if (names === undefined || (Array.isArray(names) && names.every((name) => typeof name === 'string'))) return;
  throw misconfigured(subject, `"${option}" must be a list of names.`);
}

/** The layers that a session's ancestors put it under. */
export function inheritedLayers({ session }: Turn): Layers {
  const { policies } = session.settings.inherited;
  return Array.isArray(policies) ? policies.map((layer) => (Array.isArray(layer) ? layer.filter(isRecord) : [])) : [];
}

/** The inherited settings that keep a child within its parent's policy, and tell it of the parent's taint and redone turn. */
export function handDown(turn: Turn, own: Layers = [], ownKey?: string): Fields {
  return {
    ...(own.length > 0 && { policies: [...inheritedLayers(turn), ...own] }),
    ...(isTainted(turn, ownKey) && TAINT),
    ...(isRedone(turn) && REDONE),
  };
}

/** Whether the tool could be called with any arguments. If not, the model is not told of it. */
export function mayCall(layers: Layers, name: string): boolean {
  return layers.every((layer) => granting(layer, name).length > 0);
}

export function permission(turn: Turn, layers: Layers, key: string, tool: Tool, args: unknown): Permission {
  const { bound } = turn.session.settings.inherited;
  const tainted = tool.outward && isTainted(turn, key);
  const weigh = (policy: Policy): Permission => {
    for (const scope of policy.scopes ?? []) {
      const denied = outOfScope(scope, tool, args, isRecord(bound) ? bound : {});
      if (denied) return { denied };
    }
    if (tainted && policy.whenTainted) {
      const reason = 'The session has read untrusted content, and this call can carry data out.';
      return policy.whenTainted === 'deny' ? { denied: reason } : { ask: reason };
    }
    return matchesAny(policy.ask ?? [], tool.name) ? { ask: 'A policy says so.' } : undefined;
  };
  // Within a layer the mildest policy counts, and among layers the strictest.
  let asking: Permission;
  for (const layer of layers) {
    const weighed = granting(layer, tool.name).map(weigh);
    if (weighed.length === 0) return { denied: 'The tool is not allowed.' };
    if (weighed.includes(undefined)) continue;
    const ask = weighed.find((each) => each && 'ask' in each);
    if (!ask) return weighed[0];
    asking ??= ask;
  }
  return asking;
}

function granting(layer: readonly Policy[], name: string): Policy[] {
  if (layer.some(({ deny = [] }) => matchesAny(deny, name))) return [];
  return layer.filter(({ allow }) => !allow || matchesAny(allow, name));
}
