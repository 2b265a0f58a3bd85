// A graph that reports what it caught before a wait. Run as a program, it answers that wait in a process that saw no error.
import { fileURLToPath } from 'node:url';
import { ContextOverflowError, getRetryable } from '@langchain/core/errors';
import { tool } from '@langchain/core/tools';
import { Annotation, interrupt, START, StateGraph } from '@langchain/langgraph';
import { ChatOpenAI, OpenAIClient } from '@langchain/openai';
import { createRuntime } from 'perdure';
import { fromLangGraph } from 'perdure/langgraph';
import { z } from 'zod';

class OutOfStock extends Error {
  status = 409;
}
class Unlisted extends TypeError {}

const classes = [
  ContextOverflowError,
  OpenAIClient.BadRequestError,
  OpenAIClient.RateLimitError,
  OutOfStock,
  TypeError,
];

function describe(error) {
  const { name, message, status, code, cause } = error;
  const is = classes.filter((each) => error instanceof each).map((each) => each.name);
  return {
    is,
    class: error.constructor.name,
    name,
    message,
    status,
    code: code ?? undefined,
    cause: cause?.status,
    retryable: getRetryable(error),
  };
}

export function catcher(url) {
  const model = new ChatOpenAI({ model: 'gpt-4o', apiKey: 'dummy', maxRetries: 0, configuration: { baseURL: url } });
  const throwing = (error) => tool(() => Promise.reject(error), { name: 'stock', schema: z.object({}) });
  async function attempt() {
    const caught = [];
    const note = (error) => caught.push(describe(error));
    for (const prompt of ['One.', 'Two.', 'Three.']) await model.invoke(prompt).catch(note);
    for (const error of [new OutOfStock('None left.'), new Unlisted('Odd.')])
      await throwing(error).invoke({}).catch(note);
    interrupt(caught);
    return { caught };
  }
  const graph = new StateGraph(Annotation.Root({ caught: Annotation() }))
    .addNode('attempt', attempt, { retryPolicy: {} })
    .addEdge(START, 'attempt')
    .compile();
  return fromLangGraph(graph, { name: 'catcher', errors: [OutOfStock] });
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  const { db, url, id } = JSON.parse(process.argv[2]);
  const runtime = await createRuntime({ db, agents: [catcher(url)] });
  const session = await runtime.session(id);
  await session.answer((await session.state()).requests[0].id, { decision: 'reply', value: 'on' });
  console.log(JSON.stringify(await session.settled()));
  await runtime.close();
}
