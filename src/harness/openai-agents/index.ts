export { fromOpenAIAgents, type OpenAIAgentsOptions } from './agent.js';
