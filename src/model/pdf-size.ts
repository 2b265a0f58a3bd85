import { once } from 'node:events';
import { Worker } from 'node:worker_threads';
import type { LanguageModelV3FilePart } from '@ai-sdk/provider';
import { requireInstalled } from '../kernel/package.js';

export interface PdfSize {
  pages: number;
  textBytes: number;
}

const TIMEOUT_MS = 15_000;
const MEMORY_MB = 256;
const MEASURE = `
  const { parentPort, workerData: { library, base64 } } = require('node:worker_threads');
  const { extractText, getDocumentProxy } = require(library);
  getDocumentProxy(new Uint8Array(Buffer.from(base64, 'base64')), { verbosity: 0, isEvalSupported: false })
    .then(extractText)
    .then(({ totalPages, text }) => parentPort.postMessage({ pages: totalPages, textBytes: Buffer.byteLength(text.join('\\n')) }));
`;

const measured = new WeakMap<LanguageModelV3FilePart, Promise<PdfSize | undefined>>();
let latest: Promise<unknown> = Promise.resolve();

/** Undefined unless the file is a PDF that is at hand and can be read. One is read at a time. */
export function measurePdf(part: LanguageModelV3FilePart): Promise<PdfSize | undefined> {
  const { data, mediaType } = part;
  if (mediaType !== 'application/pdf' || typeof data !== 'string' || !data.startsWith('JVBERi'))
    return Promise.resolve(undefined);
  let size = measured.get(part);
  if (!size) {
    size = latest.then(() => inThread(data)).catch(() => undefined);
    latest = size;
    measured.set(part, size);
  }
  return size;
}

/** The file is a user's, so its reader gets a thread of its own, with limits on time and memory. */
async function inThread(base64: string): Promise<PdfSize> {
  const library = requireInstalled().resolve('unpdf');
  const worker = new Worker(MEASURE, {
    eval: true,
    execArgv: [],
    workerData: { library, base64 },
    resourceLimits: { maxOldGenerationSizeMb: MEMORY_MB },
  });
  try {
    const [size] = await once(worker, 'message', { signal: AbortSignal.timeout(TIMEOUT_MS) });
    return size;
  } finally {
    await worker.terminate();
  }
}
