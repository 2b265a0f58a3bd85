import { perdure } from './perdure.js';

if (process.env.NEXT_MANUAL_SIG_HANDLE) {
  await perdure.runtime();
  for (const signal of ['SIGTERM', 'SIGINT'])
    process.once(signal, () => perdure.close({ graceSeconds: 25 }).finally(() => process.exit()));
}
