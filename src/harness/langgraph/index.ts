export { fromLangGraph, type Graph, type LangGraphOptions } from './graph.js';
