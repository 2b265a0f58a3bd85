// The same small shop agent in each framework, written as that framework's manual would, with its real model client.
import { FunctionTool, Gemini, LlmAgent, setLogger } from '@google/adk';
import { AgentExecutor, createToolCallingAgent } from '@langchain/classic/agents';
import { ChatPromptTemplate } from '@langchain/core/prompts';
import { MessagesAnnotation, START, StateGraph } from '@langchain/langgraph';
import { ToolNode, toolsCondition } from '@langchain/langgraph/prebuilt';
import { ChatOpenAI } from '@langchain/openai';
import { Agent, tool as openAITool, setTracingDisabled } from '@openai/agents-core';
import { OpenAIProvider } from '@openai/agents-openai';
import { createAgent, tool } from 'langchain';
import { fromAdk } from 'perdure/adk';
import { fromLangChain } from 'perdure/langchain';
import { fromLangGraph } from 'perdure/langgraph';
import { fromOpenAIAgents } from 'perdure/openai-agents';
import { z } from 'zod';

setTracingDisabled(true);
setLogger(null);

const apiKey = 'dummy-key-for-tests';
const names = ['charge', 'ship'];
export const order = z.object({ item: z.string() });

export const chatModel = (url) =>
  new ChatOpenAI({ model: 'gpt-4o', apiKey, maxRetries: 0, configuration: { baseURL: url } });
export const modelProvider = (url) => new OpenAIProvider({ apiKey, baseURL: url, useResponses: false });
export function gemini(url) {
  process.env.GOOGLE_GEMINI_BASE_URL = new URL(url).origin;
  return new Gemini({ model: 'gemini-2.5-flash', apiKey });
}

const langChainTools = (act) =>
  names.map((name) => tool((args) => act(name, args), { name, description: name, schema: order }));

/** Each takes the provider's address, what its tools do, and the adapter's options. */
export const shops = {
  langgraph(url, act, options) {
    const tools = langChainTools(act);
    const model = chatModel(url).bindTools(tools);
    const graph = new StateGraph(MessagesAnnotation)
      .addNode('agent', async ({ messages }) => ({ messages: [await model.invoke(messages)] }))
      .addNode('tools', new ToolNode(tools))
      .addEdge(START, 'agent')
      .addConditionalEdges('agent', toolsCondition)
      .addEdge('tools', 'agent')
      .compile();
    return fromLangGraph(graph, { repeatable: ['agent'], ...options });
  },

  createAgent(url, act, options) {
    return fromLangChain(createAgent({ model: chatModel(url), tools: langChainTools(act) }), options);
  },

  AgentExecutor(url, act, options) {
    const tools = langChainTools(act);
    const prompt = ChatPromptTemplate.fromMessages([
      ['placeholder', '{chat_history}'],
      ['human', '{input}'],
      ['placeholder', '{agent_scratchpad}'],
    ]);
    const agent = createToolCallingAgent({ llm: chatModel(url), tools, prompt });
    return fromLangChain(new AgentExecutor({ agent, tools }), options);
  },

  adk(url, act, options) {
    const tools = names.map(
      (name) => new FunctionTool({ name, description: name, parameters: order, execute: (args) => act(name, args) }),
    );
    return fromAdk(new LlmAgent({ name: 'shop', model: gemini(url), instruction: 'Sell.', tools }), options);
  },

  openaiAgents(url, act, options) {
    const tools = names.map((name) =>
      openAITool({ name, description: name, parameters: order, execute: (args) => act(name, args) }),
    );
    const agent = new Agent({ name: 'shop', model: 'gpt-4o', instructions: 'Sell.', tools });
    return fromOpenAIAgents(agent, { runConfig: { modelProvider: modelProvider(url) }, ...options });
  },
};
