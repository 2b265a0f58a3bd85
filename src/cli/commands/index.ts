import type { AddCommand } from '../flags.js';
import { answer, approve, deny } from './answer.js';
import { cancel } from './cancel.js';
import { doctor } from './doctor.js';
import { init } from './init.js';
import { log } from './log.js';
import { ls } from './ls.js';
import { migrate } from './migrate.js';
import { resume } from './resume.js';
import { run } from './run.js';
import { send } from './send.js';
import { show } from './show.js';

/** In the order of the help. */
export const commands: readonly AddCommand[] = [
  // Sessions
  init,
  run,
  resume,
  show,
  ls,
  log,
  send,
  approve,
  deny,
  answer,
  cancel,
  // Operations
  migrate,
  doctor,
];
