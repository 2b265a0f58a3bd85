import { defineConfig } from 'vite';

export default defineConfig({
  root: 'page',
  logLevel: 'warn',
  build: {
    outDir: '../dist',
    emptyOutDir: true,
    rolldownOptions: {
      input: ['page/index.html', 'page/staff/index.html'],
      // Libraries' "use client" means nothing in a page that is all client.
      onwarn: (warning, warn) => warning.code !== 'MODULE_LEVEL_DIRECTIVE' && warn(warning),
    },
  },
});
