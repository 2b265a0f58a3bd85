import type { GoogleGenAI } from '@google/genai';
import { importOptional, isRecord, PerdureError, proxiedFetch } from '../adapter.js';

export interface Connection {
  /** Default `GEMINI_API_KEY`, or else `GOOGLE_API_KEY`. */
  apiKey?: string;
  /** For a proxy. */
  baseUrl?: string;
}

export type Service = GoogleGenAI['interactions'];

/** By default the SDK repeats a request that gets a 503, and each repeat of a start may be a paid job. */
export const ONCE = { maxRetries: 0, timeout: 60_000 };

export async function connect(subject: string, { apiKey: given, baseUrl }: Connection): Promise<Service> {
  const apiKey = given || process.env.GEMINI_API_KEY || process.env.GOOGLE_API_KEY;
  if (!apiKey) throw new PerdureError('missing_key', `${subject} needs a key. Set "apiKey" or GEMINI_API_KEY.`);
  const sdk = await importOptional(subject, ['@google/genai'], () => import('@google/genai'));
  return new sdk.GoogleGenAI({ apiKey, vertexai: false, httpOptions: { baseUrl, fetch: proxiedFetch } }).interactions;
}

export function statusOf(error: unknown): number | undefined {
  return isRecord(error) && typeof error.status === 'number' ? error.status : undefined;
}

/** Whether the service turned the request down, so that it did nothing and would turn it down again. */
export function isRefusal(error: unknown): boolean {
  const status = statusOf(error) ?? 0;
  return status >= 400 && status < 500 && ![408, 429, 499].includes(status);
}
