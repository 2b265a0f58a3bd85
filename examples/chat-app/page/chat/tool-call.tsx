import { getStaticToolName, type ToolUIPart } from 'ai';
import type { Order } from '../../server/orders';
import { Icon } from '../icon';
import { OrderList } from '../order-list';
import { focusComposer } from './text-box';
import type { SupportChat } from './use-support-chat';

const LABELS: Record<string, string> = {
  list_orders: 'Look up your orders',
  cancel_order: 'Cancel order',
  refund_order: 'Refund order',
  get_time_zone: 'Read your time zone',
};

export function ToolCall({ part, chat }: { part: ToolUIPart; chat: SupportChat }) {
  const name = getStaticToolName(part);
  const label = `${LABELS[name] ?? name} ${Object(part.input).order ?? ''}`.trim();

  // A new message ends the wait, so only the latest reply's cards still ask.
  const { open = [], repeats = [] } = chat.messages.findLast(({ role }) => role === 'assistant')?.metadata ?? {};
  const asked = part.state === 'approval-requested';
  if (asked && open.includes(part.toolCallId)) {
    const answer = (approved: boolean) => {
      void chat.addToolApprovalResponse({ id: part.approval.id, approved });
      focusComposer();
    };
    return (
      <section className="card approval" aria-label="Approval">
        <p>
          <strong>{label}?</strong> <small>Nothing happens until you approve.</small>
          {repeats.includes(part.toolCallId) && <small> The reply that this one replaces may have done it.</small>}
        </p>
        <div className="actions">
          <button type="button" onClick={() => answer(false)}>
            Deny
          </button>
          <button type="button" className="primary" onClick={() => answer(true)}>
            Approve
          </button>
        </div>
      </section>
    );
  }

  const done = part.state === 'output-available';
  const outcome = part.state === 'output-denied' ? 'denied' : (asked || part.state === 'output-error') && 'not done';
  const { orders }: { orders?: Order[] } = Object(part.output);
  return (
    <>
      <p className="tool">
        <Icon name={done ? 'check' : outcome ? 'cross' : 'clock'} /> {label}
        {outcome && `: ${outcome}`}
      </p>
      {orders && <OrderList orders={orders} />}
    </>
  );
}
