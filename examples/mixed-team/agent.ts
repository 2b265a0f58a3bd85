// A built-in agent leads a Python LangGraph agent and an ADK agent that is reached over A2A. See docs/python.md.
import { agent } from 'perdure';
import { fromA2A } from 'perdure/a2a';
import { fromPython } from 'perdure/python';

const stock = fromPython('stock.py:graph', {
  name: 'stock',
  description: 'Knows what is in the warehouse, and can reserve it.',
  cwd: new URL('.', import.meta.url),
  tools: { count: { effect: 'read' }, reserve: { approval: true } },
  repeatable: ['think'],
});

// It pays for its own model, so the budget neither sees nor limits that.
const shipping = fromA2A(process.env.SHIPPING_URL ?? 'http://127.0.0.1:8001', {
  name: 'shipping',
  description: 'Quotes the price of shipping to a city.',
});

export default agent({
  name: 'orders',
  model: 'anthropic/claude-haiku-4-5',
  instructions: 'Take an order: have the stock reserved, get a shipping quote, and confirm both in one sentence.',
  tools: [stock, shipping],
});
