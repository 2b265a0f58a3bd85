import type { AddCommand } from '../flags.js';
import { cancel } from './cancel.js';

/** In the order of the help. */
export const commands: readonly AddCommand[] = [
  // Sessions
  cancel,
  // Operations
];
