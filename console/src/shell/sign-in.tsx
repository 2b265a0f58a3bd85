import type { ReactNode } from 'react';
import { signIn } from '../data/connection';
import { Form, Input } from '../ui/form';

export function SignIn({ lapsed }: { lapsed: boolean }): ReactNode {
  return (
    <main className="card sign-in stack">
      <h1 className="brand">
        <img src="console.svg" alt="" />
        Sign in to Perdure
      </h1>
      {lapsed && <p className="notice warn">The server no longer accepts your key.</p>}
      <Form verb="Sign in" onSubmit={({ key = '', remember }) => signIn(key.trim(), Boolean(remember))}>
        <Input label="API key or token" name="key" type="password" placeholder="pdk_…" required autoFocus />
        <label className="row">
          <input type="checkbox" name="remember" /> Stay signed in on this device
        </label>
      </Form>
      <p className="muted">
        No key? Ask an admin, or run <code>perdure keys create --role operator</code>
      </p>
    </main>
  );
}
