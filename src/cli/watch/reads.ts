import fs from 'node:fs';
import Module, { syncBuiltinESMExports } from 'node:module';
import { dirname, extname, join, resolve, sep } from 'node:path';
import { fileURLToPath } from 'node:url';
import { MessageChannel, receiveMessageOnPort } from 'node:worker_threads';
import { inPackage } from '../../kernel/package.js';
import { cacheFolder } from '../script-file.js';

const CODE = /\.([cm]?[jt]sx?|json)$/;
const REPORT_IMPORTS = `
  let port;
  export const initialize = (data) => void (port = data);
  export async function resolve(specifier, context, next) {
    if (specifier.startsWith('.') && context.parentURL?.startsWith('file:'))
      port.postMessage(new URL(specifier, context.parentURL).href);
    const resolved = await next(specifier, context);
    port.postMessage(resolved.url);
    return resolved;
  }
`;

/**
 * Runs `load`, and reports each of the user's files that it reads or imports, whether through Perdure or by itself.
 * Later it reports only imports, since what a tool reads is data. If `load` fails, it reports the files that it looked for in vain.
 */
export async function reportReads<Loaded>(
  file: string,
  report: (path: string) => void,
  load: () => Promise<Loaded>,
): Promise<Loaded> {
  const others = [fileURLToPath(inPackage('dist')), cacheFolder(), '/proc', '/sys'].flatMap((each) => each ?? []);
  const isUsers = (path: string): boolean => !others.some((folder) => path.startsWith(folder + sep));
  const seen = new Set<string>();
  function read(path: string): void {
    if (seen.has(path) || path.split(sep).includes('node_modules')) return;
    seen.add(path);
    if (isUsers(path)) report(path);
  }
  for (const path of [file, '.env', ...pythonBeside(file)]) read(resolve(path));

  let loading = true;
  const sought = new Set<string>();
  const isImport = (path: string): boolean => CODE.test(path) && /[/\\]jiti[/\\]/.test(new Error().stack ?? '');
  observe(fs, 'readFileSync', (path) => (loading || isImport(path)) && read(path));
  observe(fs.promises, 'readFile', (path) => loading && read(path));
  for (const name of ['statSync', 'existsSync'] as const) observe(fs, name, (path) => loading && sought.add(path));
  syncBuiltinESMExports();
  const flush = reportNativeImports((url) => url.startsWith('file:') && read(fileURLToPath(url)));

  try {
    return await load();
  } catch (error) {
    loading = false;
    // Paths in node_modules count here, so that installing a missing package is noticed.
    // TypeScript imports "x.ts" as "x.js".
    const paths = [...sought].flatMap((path) => [path, path.replace(/\.([cm]?)js(x?)$/, '.$1ts$2')]);
    for (const path of new Set(paths)) if (isUsers(path) && !fs.existsSync(path)) report(path);
    throw error;
  } finally {
    loading = false;
    flush();
  }
}

/** Python does its own importing, out of sight. */
function pythonBeside(file: string): string[] {
  if (extname(file) !== '.py') return [];
  const names = fs.readdirSync(dirname(file)).filter((name) => extname(name) === '.py');
  return names.map((name) => join(dirname(file), name));
}

function observe<Name extends string>(
  owner: Record<NoInfer<Name>, object>,
  name: Name,
  see: (path: string) => unknown,
): void {
  owner[name] = new Proxy(owner[name], {
    apply(original: () => unknown, self, args) {
      const [path] = args;
      if (typeof path === 'string') see(resolve(path));
      else if (path instanceof URL && path.protocol === 'file:') see(fileURLToPath(path));
      return Reflect.apply(original, self, args);
    },
  });
}

/** jiti leaves plain ES modules to Node, which reads them out of sight. Gives a function that reports any that are queued. */
function reportNativeImports(see: (url: string) => unknown): () => void {
  const { port1, port2 } = new MessageChannel();
  Module.register(`data:text/javascript,${encodeURIComponent(REPORT_IMPORTS)}`, { data: port2, transferList: [port2] });
  port1.on('message', see).unref();
  return () => {
    for (let next = receiveMessageOnPort(port1); next; next = receiveMessageOnPort(port1)) see(next.message);
  };
}
