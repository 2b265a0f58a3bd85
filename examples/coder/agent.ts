import { fileURLToPath } from 'node:url';
import { agent } from 'perdure';
import { sandboxTools } from 'perdure/sandbox';
import { standIn } from './stand-in.js';

export default agent({
  name: 'coder',
  model: process.env.PERDURE_MODEL || standIn,
  instructions:
    'You maintain a small Python project. Make the change, note it in CHANGES.txt, and run: python3 -m unittest',
  tools: sandboxTools({
    backend: 'bubblewrap',
    seed: { folder: fileURLToPath(new URL('project', import.meta.url)) },
  }),
  limits: { steps: 20 },
});
