// Writes agent.schema.json, with which editors check agent files, from the schema that the loader uses.
import { writeFileSync } from 'node:fs';
import { agentFileJsonSchema } from '../.cache/modules/agent-files/schema.js';

writeFileSync(new URL('../agent.schema.json', import.meta.url), `${JSON.stringify(agentFileJsonSchema(), null, 2)}\n`);
