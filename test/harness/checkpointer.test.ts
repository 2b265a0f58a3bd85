import { validate } from '@langchain/langgraph-checkpoint-validation';
import * as vitest from 'vitest';
import { LogSaver } from '../../src/harness/langgraph/saver.js';
import { graphFold } from '../../src/harness/langgraph/state.js';

// The suite expects vitest's globals.
Object.assign(globalThis, vitest);

validate({
  checkpointerName: 'perdure',
  createCheckpointer() {
    const state = graphFold.initial();
    let seq = 0;
    // Events pass through JSON, as they do in a store.
    const record = (event) => graphFold.apply(state, { ...JSON.parse(JSON.stringify(event)), seq: ++seq, time: 0 });
    return new LogSaver({ sessionId: 'own', state, record });
  },
});
