import type { PromptGrouping } from './api.js';

export const GROUPINGS = ['version', 'hour', 'day', 'week', 'month'] as const satisfies readonly PromptGrouping[];
