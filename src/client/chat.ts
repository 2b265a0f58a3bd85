/**
 * For `useChat`'s `sendAutomaticallyWhen`: true once the page has answered an approval, a question or a client tool that
 * the server waits for. Unlike the AI SDK's own tests, it is not held up by a call beside it that waits for staff.
 */
export function hasAnswers({
  messages,
}: {
  messages: readonly { metadata?: unknown; parts: readonly object[] }[];
}): boolean {
  const { metadata, parts = [] } = messages.at(-1) ?? {};
  const { open = [] }: { open?: string[] } = Object(metadata);
  return parts.some((part) => {
    const { toolCallId, state } = Object(part);
    return open.includes(toolCallId) && /^(approval-responded|output-)/.test(state);
  });
}
