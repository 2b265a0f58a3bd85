import { createRoot } from 'react-dom/client';
import { Approvals } from './approvals';
import '../styles/base.css';
import '../styles/staff.css';

const root = document.getElementById('root');
if (root) createRoot(root).render(<Approvals />);
