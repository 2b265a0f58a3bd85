import { parentPort } from 'node:worker_threads';
import { runJob } from './engine.js';
import type { Job } from './job.js';

parentPort?.on('message', async (job: Job) => parentPort?.postMessage(await runJob(job)));
parentPort?.postMessage('ready');
