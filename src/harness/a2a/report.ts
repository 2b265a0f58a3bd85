import { z } from 'zod';

/** The code of a send that certainly was not taken, because the agent was down or busy. */
export const TURNED_AWAY = 'remote_unreachable';

/** What the log keeps of a remote task, each time that it is looked at. */
export const Report = z.object({
  /** A2A's state in lower case, such as `input_required`, or `lost`. */
  state: z.string(),
  /** Absent if the agent answered with a bare message. */
  taskId: z.string().optional(),
  contextId: z.string().optional(),
  /** What it has made. Before it has completed, that may be a draft. */
  output: z.json().optional(),
  /** The text and the data of its status. */
  said: z.string().optional(),
  data: z.json().optional(),
  /** Tells one question from the next. */
  mark: z.string().optional(),
});
export type Report = z.infer<typeof Report>;

/** A person who settles a doubt as `done` gives the remote task's id, or the output itself. */
export function parseReport(result: unknown): Report {
  const report = Report.safeParse(result).data;
  if (report?.taskId !== undefined || report?.output !== undefined) return report;
  const named = z.object({ taskId: z.string() }).safeParse(result).data;
  return named ? { ...named, state: 'working' } : { state: 'completed', output: z.json().safeParse(result).data };
}
