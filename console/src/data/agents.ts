import type { AgentInfo } from 'perdure/client';
import { client } from './connection';
import { parseJson } from './form';
import { isRecord } from './format';
import { useQuery } from './query';

export function useAgents(): AgentInfo[] {
  return useQuery('agents', () => client.agents()).data ?? [];
}

export function takesJson(agent: AgentInfo | undefined): boolean {
  return isRecord(agent?.input) && agent.input.type !== 'string';
}

/** What was typed, as the input that this agent takes. */
export function inputFor(agent: AgentInfo | undefined, text = ''): unknown {
  return takesJson(agent) ? parseJson('The input', text) : text;
}
