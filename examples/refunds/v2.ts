import { refunds } from './refunds.js';

// The step has a better name. To a session that is under way, it is a step that has not run.
export default refunds('issue-credit');
