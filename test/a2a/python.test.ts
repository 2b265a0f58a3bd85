import { execFile } from 'node:child_process';
import { resolve } from 'node:path';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { need } from '../support/needs.js';
import { openServer } from '../support/server.js';
import { interview } from './rig.js';

const PYTHON = process.env.PERDURE_TEST_PYTHON ?? resolve(import.meta.dirname, '../../python/.venv/bin/python');
const env = { ...process.env, OTEL_SDK_DISABLED: 'true', OTEL_INSTRUMENTATION_A2A_SDK_ENABLED: 'false' };
const python = (...args: string[]) => promisify(execFile)(PYTHON, args, { env });

test('the official Python client streams, answers and reads a task', async (context) => {
  const installed = await python('-c', 'import a2a').catch(() => undefined);
  need(context, installed, 'a2a-sdk is absent: set PERDURE_TEST_PYTHON to a Python that has it');
  const { url, newKey } = await openServer({ agents: [interview] });
  const { stdout } = await python(
    resolve(import.meta.dirname, 'official_client.py'),
    url,
    (await newKey('operator')).key,
  );
  expect(JSON.parse(stdout)).toEqual({
    states: ['TASK_STATE_INPUT_REQUIRED', 'TASK_STATE_INPUT_REQUIRED', 'TASK_STATE_COMPLETED'],
    output: 'Ada from Leeds',
  });
});
