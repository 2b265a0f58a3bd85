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
  text = '';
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

  say(text: string) {
    if (!this.text) this.emit({ event_type: 'step.start', index: 1, step: { type: 'model_output' } });
    this.text += text;
    this.emit({ event_type: 'step.delta', index: 1, delta: { type: 'text', text } });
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
    const steps = [
      { type: 'user_input', content: [{ type: 'text', text: this.request.input }] },
      { type: 'model_output', content: [{ type: 'text', text: this.text }] },
    ];
    const environment_id = this.request.environment && `env-${this.id}`;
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

export async function interactions({ eventIds = true } = {}) {
  const jobs: Job[] = [];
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
    const [, id, cancel] = /^\/v1beta\/interactions(?:\/(\w+))?(\/cancel)?$/.exec(pathname) ?? [];
    if (request.method === 'POST' && pathname === '/v1beta/interactions') {
      jobs.push(new Job(`job${jobs.length + 1}`, JSON.parse(request.body), eventIds));
      return hooks.started(jobs[jobs.length - 1], response);
    }
    const job = jobs.find((each) => each.id === id);
    if (!job) return refuse(response, 404, 'No such interaction.');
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
  return { ...server, jobs, hooks, until, job };
}
