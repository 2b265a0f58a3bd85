import type { Account } from '../server/sign-in';
import { Icon } from './icon';

export function SignIn({ customers }: Account) {
  return (
    <main className="gate">
      <form method="post" action="/sign-in" className="card">
        <Icon name="bag" className="logo" />
        <h1>Shop support</h1>
        <p className="note">
          <strong>This is a demo sign-in.</strong> It has no passwords, so anyone can be any customer.
        </p>
        {customers.map((name) => (
          <button key={name} type="submit" name="user" value={name} className="account">
            <span className="avatar" aria-hidden>
              {name.at(-1)}
            </span>
            Continue as {name}
          </button>
        ))}
        <a href="/staff/">Staff sign-in</a>
      </form>
    </main>
  );
}
