import { type BaseTool, type Context, type EventActions, isAgentTool, ToolConfirmation } from '@google/adk';
import { type HarnessTurn, isRecord, type Json, type ToolRule } from '../adapter.js';

const CONFIRM = { $confirm: true };

/** A view of the tool whose calls pass the tool gate. */
export function gatedTool(turn: HarnessTurn, agent: string, tool: BaseTool): BaseTool {
  const { name } = tool;
  // It only says who speaks next, and every other agent has the same tool.
  if (name === 'transfer_to_agent') return tool;

  async function call(args: unknown, toolContext: Context, rule: ToolRule): Promise<Json | undefined> {
    const run = async (given: Json): Promise<unknown> => {
      const result = await tool.runAsync({ args: isRecord(given) ? given : {}, toolContext });
      return withActions(result, toolContext.actions);
    };
    const { result, error } = await turn.tool({ key: turn.key(`${agent}/${name}`, args), name, args, rule, run });
    if (error) throw Object.assign(new Error(error.message), { code: error.code });
    return result;
  }

  const runAsync: BaseTool['runAsync'] = async ({ args, toolContext }) => {
    let result = await call(args, toolContext, { subAgent: isAgentTool(tool) });
    if (isRecord(result) && result.$confirm) {
      // ADK's own way to ask is to run the tool again with the answer. The gate runs it only if that is yes.
      toolContext.actions.requestedToolConfirmations = {};
      toolContext.actions.skipSummarization = undefined;
      toolContext.toolConfirmation = new ToolConfirmation({ confirmed: true });
      result = await call(args, toolContext, { approval: true });
    }
    if (!isRecord(result) || !isRecord(result.$actions)) return result;
    const { stateDelta, ...actions } = result.$actions;
    if (isRecord(stateDelta)) toolContext.state.update(stateDelta);
    Object.assign(toolContext.actions, actions);
    return result.result;
  };
  return Object.assign(Object.create(tool), { runAsync });
}

/** A tool also acts through its context, as when it writes state, and a replay must do the same. */
function withActions(result: unknown, actions: EventActions): unknown {
  if (Object.keys(actions.requestedToolConfirmations).length > 0) return CONFIRM;
  const taken = Object.entries(actions).filter(([, value]) =>
    isRecord(value) ? Object.keys(value).length > 0 : value,
  );
  return taken.length > 0 ? { result, $actions: Object.fromEntries(taken) } : result;
}
