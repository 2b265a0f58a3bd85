import type { Artifact, StreamResponse } from '@a2a-js/sdk';
import { outputArtifact, type TaskView } from '../../features/a2a/task.js';

/**
 * What changes in a task from here on. A model's text comes as chunks of the artifact. Each new attempt replaces
 * them, and so does the output, so a reader ends with exactly what `GetTask` gives.
 */
export async function* updatesOf(
  view: TaskView,
  signal: AbortSignal,
  until: 'settled' | 'ended',
): AsyncGenerator<StreamResponse> {
  const about = { taskId: view.id, contextId: view.record.contextId, metadata: undefined };
  const status = (): StreamResponse => ({
    payload: { $case: 'statusUpdate', value: { ...about, status: view.status } },
  });
  const chunk = (artifact: Artifact, append: boolean): StreamResponse => ({
    payload: { $case: 'artifactUpdate', value: { ...about, artifact, append, lastChunk: view.ending !== undefined } },
  });
  const done = (): boolean => (until === 'settled' ? view.settled : view.ending !== undefined);

  if (done()) return yield status();
  while (!done()) {
    const { mark, draft } = view;
    if (!(await view.advance(signal))) return;
    if (view.mark !== mark && !view.settled) yield status();
    if (view.ending) {
      const artifact = view.artifact ?? (draft.text ? outputArtifact('') : undefined);
      if (artifact) yield chunk(artifact, false);
    } else if (view.draft !== draft) {
      const append = view.draft.attempt === draft.attempt;
      yield chunk(outputArtifact(view.draft.text.slice(append ? draft.text.length : 0)), append);
    }
    if (view.mark !== mark && view.settled) yield status();
  }
}
