import type { StepEvents } from '../../kernel/step-events.js';

/** The result of a `plan` step is the plan that is then carried out. */
export type PlannerEvents = StepEvents<'plan'>;
