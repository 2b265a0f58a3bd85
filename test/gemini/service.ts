/** The Interactions API on loopback, with the paths, events and fields of the SDK's own source. Tests move its jobs on. */
import { EventEmitter, once } from 'node:events';
import type { ServerResponse } from 'node:http';
import { loopback, type Seen, sendJson } from '../support/loopback.js';

type Fields = Record<string, unknown>;

const USAGE = {
  total_input_tokens: 900,
  total_tool_use_tokens: 100,
  total_cached_tokens: 500,
  total_output_tokens: 150,
  total_thought_tokens: 50,
};

class Job {
  status = 'in_progress';
  /** The steps after the input. */
  readonly steps: { type: string; content?: Fields[] }[] = [];
  fields: Fields = {};
  readonly events: Fields[] = [];
  readonly readers = new Set<ServerResponse>();

  constructor(
    readonly id: string,
    readonly request: Fields,
    readonly eventIds: boolean,
  ) {
    this.emit({ event_type: 'interaction.created', interaction: { id, status: this.status } });
  }

  emit(event: Fields) {
    this.events.push({ ...event, event_id: this.eventIds ? `e${this.events.length + 1}` : undefined });
    for (const reader of this.readers) reader.write(frame(this.events.at(-1)));
  }

  think(text: string) {
    this.emit({
      event_type: 'step.delta',
      index: 0,
      delta: { type: 'thought_summary', content: { type: 'text', text } },
    });
  }

  say(text: string, annotations?: Fields[]) {
    const content = this.output();
    if (content.at(-1)?.type !== 'text') content.push({ type: 'text', text: '' });
    const last = content[content.length - 1];
    Object.assign(last, { text: last.text + text }, annotations && { annotations });
    this.emit({ event_type: 'step.delta', index: this.steps.length, delta: { type: 'text', text } });
  }

  /** An image or another file. */
  show(media: Fields) {
    this.output().push(media);
    this.emit({ event_type: 'step.delta', index: this.steps.length, delta: media });
  }

  begin(step: { type: string; content?: Fields[] }) {
    this.steps.push(step);
    this.emit({ event_type: 'step.start', index: this.steps.length, step: { type: step.type } });
  }

  output() {
    if (this.steps.at(-1)?.type !== 'model_output') this.begin({ type: 'model_output', content: [] });
    return this.steps.at(-1)?.content ?? [];
  }

  /** Whether it was told to plan, and not yet to research. */
  get plans() {
    return Object(this.request.agent_config).collaborative_planning === true;
  }

  end(status = 'completed', fields: Fields = {}) {
    this.status = status;
    this.fields = { usage: USAGE, ...fields };
    this.emit({ event_type: 'interaction.completed', interaction: { id: this.id, status } });
    for (const reader of this.readers) reader.end('data: [DONE]\n\n');
    this.readers.clear();
  }

  stream(response: ServerResponse, lastEventId: string | null) {
    response.writeHead(200, { 'content-type': 'text/event-stream' }).flushHeaders();
    for (const event of this.events.slice(Number(lastEventId?.slice(1) ?? 0))) response.write(frame(event));
    if (this.status !== 'in_progress') return void response.end('data: [DONE]\n\n');
    this.readers.add(response.on('close', () => this.readers.delete(response)));
  }

  toJSON() {
    const { input, environment } = this.request;
    const content = typeof input === 'string' ? [{ type: 'text', text: input }] : input;
    const steps = [{ type: 'user_input', content }, ...this.steps];
    const environment_id = environment === 'remote' ? `env-${this.id}` : environment;
    return { id: this.id, status: this.status, steps, environment_id, ...this.fields };
  }
}

function frame(event?: Fields) {
  return `event: ${event?.event_type}\ndata: ${JSON.stringify(event)}\n\n`;
}

export function refuse(response: ServerResponse, status: number, message = 'No.') {
  sendJson(response, { error: { code: status, message } }, status);
  return true;
}

function isContent({ type, text, data, uri, mime_type: mediaType }: Fields) {
  if (type === 'text') return typeof text === 'string' && text !== '';
  const family = type === 'document' ? 'application/pdf|text/csv' : `${type}/[\\w-]+`;
  if (mediaType !== undefined && !new RegExp(`^(${family})$`).test(String(mediaType))) return false;
  return uri === undefined ? mediaType !== undefined && /^[\w+/=-]+$/.test(String(data)) : data === undefined;
}

export async function interactions({ eventIds = true } = {}) {
  const jobs: Job[] = [];
  /** The ids of the interactions and environments that have expired. */
  const expired = new Set<unknown>();
  const requests = new EventEmitter();
  const hooks = {
    /** Returns true if it has dealt with the request. */
    before: (_request: Seen, _response: ServerResponse): unknown => false,
    /** Answers a start whose job exists. */
    started: (job: Job, response: ServerResponse): unknown => sendJson(response, job),
  };

  function answer(request: Seen, response: ServerResponse) {
    if (hooks.before(request, response)) return;
    const { pathname, searchParams } = new URL(request.url, 'http://127.0.0.1');
    // The SDK calls v1beta up to its version 2, and v1 from then on.
    const [known, id, cancel] = /^\/v1(?:beta)?\/interactions(?:\/(\w+))?(\/cancel)?$/.exec(pathname) ?? [];
    if (request.method === 'POST' && known && !id) {
      const body = JSON.parse(request.body);
      if (Array.isArray(body.input) && !body.input.every(isContent)) return refuse(response, 400, 'Bad content.');
      if (expired.has(body.previous_interaction_id) || expired.has(body.environment))
        return refuse(response, 404, 'Requested entity was not found.');
      jobs.push(new Job(`job${jobs.length + 1}`, body, eventIds));
      return hooks.started(jobs[jobs.length - 1], response);
    }
    const job = jobs.find((each) => each.id === id);
    if (!job || expired.has(id)) return refuse(response, 404, 'No such interaction.');
    if (cancel && job.status !== 'in_progress') return refuse(response, 400, 'It is not running.');
    if (cancel) job.end('cancelled');
    if (searchParams.get('stream') === 'true') job.stream(response, searchParams.get('last_event_id'));
    else sendJson(response, job);
  }

  const server = await loopback((request, response) => {
    answer(request, response);
    requests.emit('request');
  });
  async function until(holds: () => unknown) {
    while (!holds()) await once(requests, 'request');
  }
  const job = (number: number) => until(() => jobs[number - 1]).then(() => jobs[number - 1]);
  /** Has each job do its work as soon as it has started. */
  function eachJob(work: (job: Job) => void) {
    hooks.started = (job, response) => {
      sendJson(response, job);
      work(job);
      job.end();
    };
  }
  return { ...server, jobs, expired, hooks, until, job, eachJob };
}
