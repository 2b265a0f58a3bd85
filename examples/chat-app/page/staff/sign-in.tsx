import { Icon } from '../icon';

export function SignIn() {
  return (
    <main className="gate">
      <form method="post" action="/staff/sign-in" className="card">
        <Icon name="bag" className="logo" />
        <h1>Staff sign-in</h1>
        <p className="note">
          <strong>This is a demo sign-in.</strong> The server printed the code in its terminal when it started.
        </p>
        {location.search === '?wrong-code' && (
          <p className="error" role="alert">
            That is not the code.
          </p>
        )}
        <label>
          Staff code <input name="code" type="password" autoComplete="off" required />
        </label>
        <button type="submit" className="primary">
          Sign in
        </button>
        <a href="/">Customer sign-in</a>
      </form>
    </main>
  );
}
