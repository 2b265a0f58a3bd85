import { fork } from 'node:child_process';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';

const SELF = fileURLToPath(import.meta.url);
const NO_TELEMETRY = {
  DO_NOT_TRACK: '1',
  LANGSMITH_TRACING: 'false',
  LANGCHAIN_TRACING_V2: 'false',
  OTEL_SDK_DISABLED: 'true',
};

/** Calls a module's export in a new process, which then ends without tidying up. Resolves to what it returned. */
export async function inNewProcess(moduleUrl, name, argument) {
  const inherited = Object.entries(process.env).filter(([key]) => !/^(PERDURE|DBOS)_/.test(key));
  const env = { ...Object.fromEntries(inherited), ...NO_TELEMETRY };
  const child = fork(SELF, { env, execArgv: ['--expose-gc'] });
  let answer;
  child.on('message', (message) => {
    if (message === 'ready') child.send({ moduleUrl: String(moduleUrl), name, argument });
    else answer = message;
  });
  const [status, signal] = await once(child, 'close');
  if (!answer) throw new Error(`${name}(${JSON.stringify(argument?.subject ?? '')}) ended with ${signal ?? status}.`);
  return answer.result;
}

if (process.argv[1] === SELF) {
  process.once('disconnect', () => process.exit(1));
  process.once('message', async ({ moduleUrl, name, argument }) => {
    const result = await (await import(moduleUrl))[name](argument);
    process.send({ result }, () => process.kill(process.pid, 'SIGKILL'));
  });
  process.send('ready');
}
