import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Option } from 'commander';
import { messageOf, PerdureError } from '../../kernel/errors.js';
import { commandLine } from '../command-line.js';
import type { AddCommand } from '../flags.js';
import { print, printJson } from '../output.js';
import { oneLine, paintFor } from '../text.js';

const AGENT = `import { appendFile } from 'node:fs/promises';
import { agent, tool } from 'perdure';
import { scriptedModel } from 'perdure/testing';
import { z } from 'zod';

const saveNote = tool({
  name: 'save_note',
  description: 'Add a line to notes.txt.',
  input: z.object({ text: z.string() }),
  approval: true, // A person decides first, now or a week from now.
  async execute({ text }) {
    await appendFile('notes.txt', \`\${text}\\n\`);
    return 'Saved.';
  },
});

// Stands in until PERDURE_MODEL in .env names a real model.
const standIn = scriptedModel(({ messages, input, results }) =>
  messages.at(-1)?.role === 'user'
    ? { tool: 'save_note', args: { text: input } }
    : \`\${results[0]} (This is a scripted reply. Choose a model in .env.)\`,
);

export default agent({
  name: 'assistant',
  model: process.env.PERDURE_MODEL || standIn,
  instructions: 'You keep notes for the user. Be brief.',
  tools: [saveNote],
  limits: { steps: 20 },
});
`;

const YAML_AGENT = `# yaml-language-server: $schema=node_modules/perdure/agent.schema.json
name: assistant
model: \${PERDURE_MODEL}
instructions: You keep notes for the user. Be brief.
memory: true
limits: { steps: 20 }
`;

const MARKDOWN_AGENT = `---
name: assistant
model: \${PERDURE_MODEL}
memory: true
limits: { steps: 20 }
---

You keep notes for the user. Be brief.
`;

const FORMATS = { ts: AGENT, yaml: YAML_AGENT, md: MARKDOWN_AGENT };

const ENV = `# openai/ID, anthropic/ID, google/ID, ollama/ID, or compat/ID for the server at OPENAI_BASE_URL
PERDURE_MODEL=

# OPENAI_API_KEY=
# ANTHROPIC_API_KEY=
# GEMINI_API_KEY=
`;

const FILES = { '.env': ENV, '.gitignore': '.env\n.perdure\nnode_modules\n' };

export const init: AddCommand = (program, globals) => {
  program
    .command('init')
    .description('Write a first agent. No file is overwritten')
    .argument('[folder]', 'where to put it', '.')
    .addOption(new Option('--format <format>', 'what to write it in').choices(Object.keys(FORMATS)).default('ts'))
    .action((folder: string, { format }: { format: keyof typeof FORMATS }) => {
      const agentName = `agent.${format}`;
      const files = { [agentName]: FORMATS[format], ...FILES };
      const agentPath = join(folder, agentName);
      if (existsSync(agentPath))
        throw new PerdureError('conflict', `${agentPath} already exists. Name another folder: perdure init my-agent`);
      const created = writeMissing(folder, files);
      if (globals.json) return printJson({ created });
      const paint = paintFor(process.stdout);
      for (const path of created) print(`${paint.green('✓')} ${oneLine(path)}`);
      if (created.length < Object.keys(files).length)
        print('Your other files were kept. Have Git ignore .env and .perdure, and set PERDURE_MODEL in .env.');
      else if (format !== 'ts') print('Choose a model: set PERDURE_MODEL, and its key, in .env.');
      const command = commandLine(globals, 'run', [agentName, 'Buy milk']);
      print(`\nTry it${folder === '.' ? '' : `, in ${oneLine(folder)}`}: ${paint.cyan(command)}`);
    });
};

function writeMissing(folder: string, files: Record<string, string>): string[] {
  const missing = Object.entries(files).filter(([name]) => !existsSync(join(folder, name)));
  try {
    mkdirSync(folder, { recursive: true });
    for (const [name, text] of missing)
      writeFileSync(join(folder, name), text, { flag: 'wx', mode: name === '.env' ? 0o600 : 0o666 });
  } catch (error) {
    throw new PerdureError('invalid_input', `Cannot write in ${folder}: ${messageOf(error)}. Name another folder.`);
  }
  return missing.map(([name]) => join(folder, name));
}
