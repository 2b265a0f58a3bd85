import assert from 'node:assert/strict';
import { DBOS } from '@dbos-inc/dbos-sdk';

/** The least that makes an agent durable on DBOS: a loop of two steps, with no queue, schema check or agent library. */
export async function open(db, workload) {
  const loop = async (content) => {
    const messages = [{ role: 'user', content }];
    for (let replies = 0; ; replies++) {
      const reply = await DBOS.runStep(async () => ({ role: 'assistant', args: await workload.model(replies) }), {
        name: 'model',
      });
      if (!reply.args) return 'Done.';
      messages.push(reply, {
        role: 'tool',
        content: await DBOS.runStep(async () => workload.tool(reply.args), { name: 'read' }),
      });
    }
  };
  const reader = DBOS.registerWorkflow(loop, { name: 'reader' });
  DBOS.setConfig({ name: 'bench', systemDatabaseUrl: db, runAdminServer: false, enableOTLP: false, logLevel: 'error' });
  await DBOS.launch();
  return {
    run: async (id) => assert.equal(await DBOS.withNextWorkflowID(id, () => reader('Read it all.')), 'Done.'),
    close: () => DBOS.shutdown(),
  };
}
