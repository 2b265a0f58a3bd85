import { refunds } from './refunds.js';

// The same, with the step's earlier key as its `was`.
export default refunds('issue-credit', 'credit');
