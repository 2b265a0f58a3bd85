import assert from 'node:assert/strict';
import { BaseChatModel } from '@langchain/core/language_models/chat_models';
import { MessagesDeltaValue, StateSchema } from '@langchain/langgraph';
import { AIMessage, createAgent, tool } from 'langchain';
import { z } from 'zod';

async function checkpointerOf(db) {
  if (db.includes('://')) {
    const saver = (await import('@langchain/langgraph-checkpoint-postgres')).PostgresSaver.fromConnString(db);
    await saver.setup();
    return { saver, close: () => saver.end() };
  }
  const saver = (await import('@langchain/langgraph-checkpoint-sqlite')).SqliteSaver.fromConnString(db);
  // Its driver's default in WAL mode does not fsync a commit.
  saver.db.pragma('journal_mode = wal');
  saver.db.pragma('synchronous = full');
  return { saver, close: () => saver.db.close() };
}

function modelOf(workload) {
  return new (class extends BaseChatModel {
    _llmType() {
      return 'scripted';
    }

    bindTools() {
      return this;
    }

    async _generate(messages) {
      let replies = 0;
      for (const { type } of messages) if (type === 'ai') replies += 1;
      const args = await workload.model(replies);
      const calls = args ? [{ id: `call_${replies}`, name: 'read', args }] : [];
      const text = args ? '' : 'Done.';
      return { generations: [{ text, message: new AIMessage({ content: text, tool_calls: calls }) }] };
    }
  })({});
}

/** LangChain's `createAgent`. It stores only each step's new messages, and waits for each checkpoint. */
export async function open(db, workload) {
  const { saver, close } = await checkpointerOf(db);
  const schema = z.object({ page: z.number() });
  const agent = createAgent({
    model: modelOf(workload),
    tools: [tool(async (args) => workload.tool(args), { name: 'read', description: 'Read a page.', schema })],
    stateSchema: new StateSchema({ messages: MessagesDeltaValue }),
    checkpointer: saver,
  });
  const invoke = async (content, configurable) => {
    const input = content ? { messages: [{ role: 'user', content }] } : null;
    const { messages } = await agent.invoke(input, { configurable, durability: 'sync', recursionLimit: 10_000_000 });
    assert.equal(messages.at(-1).content, 'Done.');
  };
  return {
    run: (id) => invoke('Read it all.', { thread_id: id }),
    resume: (id) => invoke(undefined, { thread_id: id }),
    mark: async (id) => (await saver.getTuple({ configurable: { thread_id: id } })).checkpoint.id,
    // Its cheapest fork: a branch inside the same thread, which copies nothing.
    fork: (id, checkpoint) => invoke('Once more.', { thread_id: id, checkpoint_id: checkpoint }),
    close,
  };
}
