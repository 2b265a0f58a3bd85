export { fromLangChain, type LangChainAgent, type LangChainOptions } from './agent.js';
