export { type CrashOptions, crashAtEveryCommit } from './crash-at-every-commit.js';
export type { CrashPoint, Scenario, ScenarioResult } from './scenario.js';
export {
  type ScriptedCall,
  type ScriptedModel,
  type ScriptedReply,
  type ScriptedRequest,
  scriptedModel,
} from './scripted-model.js';
