import { parentPort } from 'node:worker_threads';
import { type Job, runJob } from './engine.js';

parentPort?.on('message', async (job: Job) => parentPort?.postMessage(await runJob(job)));
parentPort?.postMessage('ready');
