import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { CLI, startProcess } from '../support/cli.js';

const AGENTS = `
import { LlmAgent } from '@google/adk';
import { MessagesAnnotation, START, StateGraph } from '@langchain/langgraph';
import { Agent } from '@openai/agents-core';
import { createAgent } from 'langchain';
import { fromAdk } from 'perdure/adk';
import { fromLangChain } from 'perdure/langchain';
import { fromLangGraph } from 'perdure/langgraph';
import { fromOpenAIAgents } from 'perdure/openai-agents';

const graph = new StateGraph(MessagesAnnotation).addNode('a', () => ({})).addEdge(START, 'a').compile();
export default [
  fromAdk(new LlmAgent({ name: 'a', model: 'gemini-2.5-flash' }), { name: 'with-adk' }),
  fromLangChain(createAgent({ model: 'openai:gpt-4o' }), { name: 'with-langchain' }),
  fromLangGraph(graph, { name: 'with-langgraph' }),
  fromOpenAIAgents(new Agent({ name: 'a' }), { name: 'with-openai' }),
];
`;

// The command loads the package with `require`, which refuses a module that awaits at its top level.
test('the command loads an agent file that uses every adapter', async () => {
  // Inside the checkout, where the frameworks are installed.
  const cache = resolve(import.meta.dirname, '../../.cache');
  mkdirSync(cache, { recursive: true });
  const cwd = mkdtempSync(join(cache, 'adapters-'));
  onTestFinished(() => rmSync(cwd, { recursive: true, force: true }));
  writeFileSync(join(cwd, 'agents.ts'), AGENTS);
  const { stdout, stderr } = await startProcess(process.execPath, [CLI, 'agents', 'agents.ts'], { cwd }).done;
  expect(stdout, stderr).toMatch(/with-adk.*with-langchain.*with-langgraph.*with-openai/s);
});
