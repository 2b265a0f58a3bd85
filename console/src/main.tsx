import { createRoot } from 'react-dom/client';
import { App } from './shell/app';
import { applyTheme } from './shell/theme';

applyTheme();
createRoot(document.body.appendChild(document.createElement('div'))).render(<App />);
