/** Next.js redirects `/agents/` to `/agents`, so the console, which needs an address inside its folder, is served here. */
const CONSOLE = '/index.html';

export function consoleRedirect(request: Request, basePath: string): Response | undefined {
  if (request.method !== 'GET' || pathOf(request, basePath) !== basePath) return undefined;
  return new Response(null, { status: 302, headers: { location: basePath + CONSOLE } });
}

/** The request with the address that its sender used. In its `url`, Next.js puts the address that it listens on. */
export function asSent(request: Request, basePath: string): Request {
  const { method, headers, body, signal } = request;
  const url = new URL(request.url);
  const origin = `${url.protocol}//${headers.get('host') ?? url.host}`;
  const path = pathOf(request, basePath);
  const inApp = path === basePath + CONSOLE ? `${basePath}/` : path;
  const address = (URL.canParse(origin) ? new URL(origin) : url).origin + inApp + url.search;
  return new Request(address, { method, headers, body, signal, duplex: 'half' });
}

/** Undoes two settings of Next.js: `trailingSlash` adds to the end of a path, and `basePath` takes from its start. */
function pathOf(request: Request, basePath: string): string {
  const path = new URL(request.url).pathname.replace(/\/$/, '');
  for (const { index } of basePath.matchAll(/\//g))
    if (`${path}/`.startsWith(`${basePath.slice(index)}/`)) return basePath.slice(0, index) + path;
  return path;
}
