import { createRoot } from 'react-dom/client';
import type { Account } from '../server/sign-in';
import { App } from './app';
import { SignIn } from './sign-in';
import './styles/base.css';
import './styles/layout.css';
import './styles/chat.css';

const account: Account = await (await fetch('/account')).json();
const root = document.getElementById('root');
if (root) createRoot(root).render(account.user ? <App {...account} /> : <SignIn {...account} />);
