// One run now:       perdure run examples/team/agent.ts now
// On its schedule:   perdure worker examples/team/agent.ts
// Set PERDURE_MODEL, as to openai/gpt-5-mini, to use a real model instead of the scripted ones.
import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { standIns } from './stand-ins.js';
import { digestTeam } from './team.js';

const FOLDER = '.perdure/digests';
const model = process.env.PERDURE_MODEL;
const models = model
  ? { planner: model, researcher: model, writer: model, reviewer: model, publisher: model }
  : standIns;

const { morning, newsroom } = digestTeam(models, {
  post(key, text) {
    mkdirSync(FOLDER, { recursive: true });
    writeFileSync(`${FOLDER}/${key}.md`, text);
  },
  has: (key) => existsSync(`${FOLDER}/${key}.md`),
});

export default [morning, newsroom];
