import type { Services } from '../../definition/definition.js';
import { PerdureError } from '../../kernel/errors.js';
import type { Turn } from '../../kernel/turn.js';
import { BYTES_PER_TOKEN, tokensOf } from '../../model/tokens.js';
import type { Message, Model } from '../../model/types.js';
import { ContextTrimmed } from '../events.js';
import type { Setup } from '../setup.js';
import type { Transcript } from '../state.js';
import { cutToTokens, planCompaction, totalTokens } from './compaction.js';
import { longestNotes } from './notes.js';
import { LEAST_TOKENS } from './options.js';
import { summarize } from './summary.js';
import { planTrim } from './trim.js';

const REPLY_TOKENS = 16_384;
const LONGEST_SUMMARY_TOKENS = 2000;
/** For what providers put around the messages, and for the one message that the loop may add. */
const FRAME_TOKENS = 150;

/** Compacts the transcript if the next call would not fit. False if a budget refused the summary. */
export async function fitContext(turn: Turn<Transcript>, setup: Setup, services: Services): Promise<boolean> {
  const { options, models, prompt } = setup;
  const tokens = options.context?.tokens ?? (await turn.work(() => windowOf(models[0])));
  const fixed = tokensOf(prompt) + FRAME_TOKENS + totalTokens(longestNotes(turn.state, options));
  const room = tokens - fixed;
  if (totalTokens(turn.state.messages) > room && !(await compact(turn, setup, services, room))) {
    throw new PerdureError(
      'limit_exceeded',
      `The input cannot be cut to fit a context of ${tokens} tokens, of which instructions, tools and notes take about ${fixed}. Raise "context.tokens", or send less.`,
    );
  }
  return turn.state.turn.failure?.code !== 'budget';
}

/** Whether `shorten` would find something to leave out. */
export function canShorten(transcript: Transcript, { options }: Setup): boolean {
  const room = halfOf(transcript.messages);
  return Boolean(planTrim(transcript) ?? (options.context && planCompaction(transcript, room, summaryTokens(room))));
}

/** After "context too long": about halves the transcript. False if nothing more can go. */
export async function shorten(turn: Turn<Transcript>, setup: Setup, services: Services): Promise<boolean> {
  if (setup.options.context && (await compact(turn, setup, services, halfOf(turn.state.messages)))) return true;
  const trim = planTrim(turn.state);
  if (trim) turn.record(ContextTrimmed({ ...trim, unsummarized: (summarizes(setup) && trim.drop > 0) || undefined }));
  return trim !== undefined;
}

/** False if no compaction fits `room`. */
async function compact(turn: Turn<Transcript>, setup: Setup, services: Services, room: number): Promise<boolean> {
  const { state } = turn;
  const summarizing = summarizes(setup);
  const tokens = summarizing ? summaryTokens(room) : 0;
  const plan = planCompaction(state, room, tokens);
  if (!plan) return false;
  // A summary that was written just before a crash is used, unless messages that it does not cover are to go.
  if (
    summarizing &&
    plan.drop > 0 &&
    (state.turn.summary?.drop !== plan.drop || state.turn.summary.text === undefined)
  ) {
    const choice = setup.options.context?.model ?? (services.roles.includes('bulk') ? { role: 'bulk' } : undefined);
    const models = choice ? [services.model(choice)] : setup.models;
    const role = choice ? (typeof choice === 'object' && 'role' in choice ? choice.role : undefined) : setup.role;
    const inputTokens = Math.min(Math.max(room, LEAST_TOKENS / 2), await turn.work(() => windowOf(models[0])));
    const words = Math.floor((tokens * BYTES_PER_TOKEN) / 8);
    await summarize(turn, setup, services, { drop: plan.drop, models, role, inputTokens, words });
    if (state.turn.failure?.code === 'budget') return true;
  }
  // If the summary failed, the turn goes on with the one before it, and the next one covers these messages too.
  const wanted = summarizing && plan.drop > 0;
  const text = wanted ? state.turn.summary?.text || state.summary : undefined;
  const unsummarized = (wanted && (!state.turn.summary?.text || state.turn.summary.cutOff)) || undefined;
  turn.record(ContextTrimmed({ ...plan, summary: text && cutToTokens(text, tokens), unsummarized }));
  return true;
}

function summarizes({ options: { context } }: Setup): boolean {
  return Boolean(context) && context?.strategy !== 'trim';
}

function halfOf(messages: readonly Message[]): number {
  return Math.floor(totalTokens(messages) / 2);
}

function summaryTokens(room: number): number {
  return Math.min(LONGEST_SUMMARY_TOKENS, Math.floor(room / 5));
}

async function windowOf(model: Model | undefined): Promise<number> {
  // A model that cannot be prepared fails at the gate, which knows what to do about it.
  await model?.prepare().catch(() => {});
  const { contextTokens: window = Number.POSITIVE_INFINITY, inputTokens = window } = (await model?.bounds()) ?? {};
  const reply = Math.min(model?.maxOutputTokens ?? Math.min(REPLY_TOKENS, window / 4), window / 2);
  return Math.min(inputTokens, window - reply);
}
