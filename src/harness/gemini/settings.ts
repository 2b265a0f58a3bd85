import type { Interactions } from '@google/genai';
import type { Price } from '../adapter.js';

/** Fields of `interactions.create`, in the SDK's own spelling. */
export type JobRequest = Pick<
  Interactions.CreateAgentInteractionParamsNonStreaming,
  'agent_config' | 'environment' | 'system_instruction' | 'tools' | 'response_format' | 'labels' | 'service_tier'
>;

export interface JobSettings {
  subject: string;
  agent: string;
  request: JobRequest;
  price?: Price;
  pollMs: number;
  timeoutMs: number;
  /** The name of the harness that cancels a job. */
  canceller: string;
}
