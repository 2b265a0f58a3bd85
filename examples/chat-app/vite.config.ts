import { defineConfig } from 'vite';

export default defineConfig({
  root: 'page',
  logLevel: 'warn',
  build: {
    outDir: '../dist',
    emptyOutDir: true,
    rolldownOptions: { input: ['page/index.html', 'page/staff/index.html'] },
  },
});
