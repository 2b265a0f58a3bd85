import { createHash } from 'node:crypto';
import { requireBundled } from '../../kernel/package.js';
import { publicRoute, type Route } from '../route.js';

// The page shows what models and tools wrote. Even if some of that became markup, it could run nothing and reach no one.
const POLICY = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self'",
  "img-src 'self'",
  "connect-src 'self'",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
  "require-trusted-types-for 'script'",
].join('; ');

export const consoleRoutes: Route[] = [
  fileRoute('/', 'index.html', 'text/html', 'The web console.'),
  fileRoute('/console.js', 'console.js', 'text/javascript', "The console's script."),
  fileRoute('/console.css', 'console.css', 'text/css', "The console's styles."),
  fileRoute('/console.svg', 'console.svg', 'image/svg+xml', "The console's icon."),
];

function fileRoute(path: string, name: string, type: string, summary: string): Route {
  let file: { text: string; etag: string } | undefined;
  return publicRoute({
    method: 'GET',
    path,
    summary,
    produces: [type],
    handle({ request }) {
      file ??= read(name);
      const headers = {
        'content-type': `${type}; charset=utf-8`,
        'content-security-policy': POLICY,
        'referrer-policy': 'no-referrer',
        'cache-control': 'no-cache',
        etag: file.etag,
      };
      const held = request.headers.get('if-none-match')?.includes(file.etag);
      return new Response(held ? null : file.text, { status: held ? 304 : 200, headers });
    },
  });
}

function read(name: string): { text: string; etag: string } {
  const { [name]: text = '' } = requireBundled<Record<string, string>>('./dist/console/files.json');
  return { text, etag: `"${createHash('sha256').update(text).digest('base64url')}"` };
}
