import { posix } from 'node:path';
import type { QuickJSContext, QuickJSHandle } from 'quickjs-emscripten-core';
import { messageOf } from '../../kernel/errors.js';
import { isRecord } from '../../kernel/json.js';
import { MB } from '../limits.js';
import { guestMessage, Host } from './host.js';
import { newInstance } from './instance.js';
import type { Job, Report } from './job.js';
import { FS_MODULE, PRELUDE } from './prelude.js';

const STACK_BYTES = MB;
const PROGRAM = '/workspace/[program]';
const IMPORTS = /(^|;)\s*(import\s*["'{*]|import\s+\w|export\s)/m;
/** QuickJS's JS_EVAL_FLAG_ASYNC, which the library does not name. */
const SCRIPT_WITH_AWAIT = 1 << 7;
/** The engine does not report unhandled rejections, so a final `main()` would fail in silence. */
const AWAIT_LAST_VALUE = 'async (script) => (await script).value';

/** Runs a program in a new instance, which is dropped whole afterwards: that is why no handle is disposed. */
export async function runJob(job: Job): Promise<Report> {
  const { engine, wasmMemory } = await newInstance(job.limits.memoryMb);
  const host = new Host(job);
  try {
    evaluate(engine.newContext(), job, host);
  } catch (error) {
    if (!host.isOver() && wasmMemory.exhausted) host.limit = 'memory';
    if (!host.isOver()) host.print('stderr', `${messageOf(error).trimEnd()}\n`);
    host.exitCode ??= 1;
  }
  return { exitCode: host.exitCode ?? 0, ...host.output, limit: host.limit, memoryBytes: wasmMemory.buffer.byteLength };
}

function evaluate(context: QuickJSContext, { source, env }: Job, host: Host): void {
  const { runtime } = context;
  const failure = (thrown: QuickJSHandle): Error => new Error(describe(context.dump(thrown)));
  const unwrap = (result: { error: QuickJSHandle } | { value: QuickJSHandle; error?: undefined }): QuickJSHandle => {
    if (result.error) throw failure(result.error);
    return result.value;
  };
  runtime.setMaxStackSize(STACK_BYTES);
  runtime.setInterruptHandler(() => host.isOver());
  runtime.setModuleLoader(
    (name) => loadModule(name, host),
    (importer, name) => (name.startsWith('.') ? posix.join(posix.dirname(importer), name) : name),
  );
  const call = context.newFunction('host', (name, json) =>
    context.newString(host.call(context.getString(name), context.getString(json))),
  );
  const prelude = unwrap(context.evalCode(PRELUDE, 'prelude', { type: 'global' }));
  const nextTimer = unwrap(
    context.callFunction(prelude, context.undefined, call, context.newString(JSON.stringify(env))),
  );
  const program = unwrap(
    IMPORTS.test(source)
      ? context.evalCode(source, PROGRAM, { type: 'module' })
      : context.callFunction(
          unwrap(context.evalCode(AWAIT_LAST_VALUE, 'prelude', { type: 'global' })),
          context.undefined,
          unwrap(context.evalCode(source, PROGRAM, SCRIPT_WITH_AWAIT)),
        ),
  );
  for (;;) {
    const { error } = runtime.executePendingJobs();
    if (error) throw failure(error);
    const state = context.getPromiseState(program);
    if (state.type === 'rejected') throw failure(state.error);
    if (context.dump(unwrap(context.callFunction(nextTimer, context.undefined)))) continue;
    if (state.type === 'pending') throw new Error('The program awaits something that can never happen.');
    return;
  }
}

function loadModule(name: string, host: Host): string | { error: Error } {
  if (name === 'fs' || name === 'node:fs') return FS_MODULE;
  try {
    if (!name.startsWith('/')) throw new Error('only fs and files of the workspace can be imported here');
    return host.files.read(name);
  } catch (error) {
    return { error: new Error(`Cannot import ${name}: ${guestMessage(error)}`) };
  }
}

function describe(thrown: unknown): string {
  if (!isRecord(thrown) || typeof thrown.message !== 'string') return `Uncaught ${messageOf(thrown)}`;
  return `${thrown.name ?? 'Error'}: ${thrown.message}\n${thrown.stack ?? ''}`;
}
