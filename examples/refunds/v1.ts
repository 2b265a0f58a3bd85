import { refunds } from './refunds.js';

export default refunds('credit');
