import { useCallback, useEffect, useState } from 'react';
import type { Approval } from '../../server/staff';
import { Icon } from '../icon';
import { OrderList } from '../order-list';
import { SignIn } from './sign-in';

const API = '/staff/approvals';
const POLL_MS = 2000;

export function Approvals() {
  const [approvals, setApprovals] = useState<Approval[] | 'signed-out'>();
  const [away, setAway] = useState(false);
  const [error, setError] = useState('');

  const load = useCallback(async () => {
    const response = await fetch(API).catch(() => undefined);
    setAway(!response?.ok);
    if (response?.status === 401) setApprovals('signed-out');
    else if (response?.ok) setApprovals(await response.json());
  }, []);

  useEffect(() => {
    void load();
    const timer = setInterval(load, POLL_MS);
    return () => clearInterval(timer);
  }, [load]);

  async function answer({ sessionId, id }: Approval, decision: 'approve' | 'deny') {
    const body = JSON.stringify({ sessionId, id, decision });
    const headers = { 'content-type': 'application/json' };
    const response = await fetch(API, { method: 'POST', headers, body }).catch(() => undefined);
    setError(response ? await response.text() : 'The server did not answer. Try again.');
    await load();
  }

  if (approvals === 'signed-out') return <SignIn />;
  return (
    <main className="staff">
      <form method="post" action="/staff/sign-out">
        <Icon name="bag" className="logo" />
        <h1>Approvals</h1>
        <button type="submit" className="quiet">
          Sign out
        </button>
      </form>
      {away && (
        <p className="note" role="status">
          Reconnecting to the server…
        </p>
      )}
      {error && (
        <p className="error" role="alert">
          {error}
        </p>
      )}
      {approvals?.length === 0 && <p className="empty">Nothing is waiting for you.</p>}
      {approvals?.map((approval) => (
        <article key={`${approval.sessionId} ${approval.id}`} className="card">
          <h2>Refund for {approval.customer}</h2>
          <blockquote>{Object(approval.args).reason}</blockquote>
          {approval.order ? (
            <OrderList orders={[approval.order]} />
          ) : (
            <p className="error">This customer has no such order.</p>
          )}
          <div className="actions">
            <button type="button" onClick={() => answer(approval, 'deny')}>
              Deny
            </button>
            <button type="button" className="primary" onClick={() => answer(approval, 'approve')}>
              Approve
            </button>
          </div>
        </article>
      ))}
    </main>
  );
}
