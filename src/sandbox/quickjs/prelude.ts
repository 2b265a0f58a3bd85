/**
 * Runs in the engine before the program, and gives it the little of Node that it has. It is not trusted: `host` checks
 * every call. It evaluates to a function, which gives back the function that runs the next timer.
 */
export const PRELUDE = `(host, env) => {
  const call = (name, ...args) => {
    const { value, error } = JSON.parse(host(name, JSON.stringify(args)));
    if (error) throw Object.assign(new Error(error.message), { code: error.code });
    return value;
  };
  const show = (value) => {
    if (value instanceof Error) return value + '\\n' + value.stack;
    if (typeof value !== 'object') return String(value);
    try {
      return JSON.stringify(value instanceof Map || value instanceof Set ? [...value] : value);
    } catch {
      return String(value);
    }
  };
  const writer = (stream) => ({ write: (text) => call('print', stream, String(text)) });
  const logger = (stream) => (...values) => call('print', stream, values.map(show).join(' ') + '\\n');
  const fs = {
    readFileSync: (path) => call('read', path),
    writeFileSync: (path, text) => call('write', path, text),
    appendFileSync: (path, text) => call('append', path, text),
    readdirSync: (path) => call('list', path),
    mkdirSync: (path) => call('mkdir', path),
    rmSync: (path) => call('remove', path),
    existsSync: (path) => call('stat', path) !== undefined,
    statSync(path) {
      const { size, folder } = call('stat', path) ?? call('read', path);
      return { size, isFile: () => !folder, isDirectory: () => folder };
    },
  };
  const timers = new Map();
  let lastTimer = 0;
  Object.assign(globalThis, {
    fs,
    console: { log: logger('stdout'), info: logger('stdout'), warn: logger('stderr'), error: logger('stderr') },
    process: { env: JSON.parse(env), stdout: writer('stdout'), stderr: writer('stderr'), exit: (code) => call('exit', code) },
    require(name) {
      if (name === 'fs' || name === 'node:fs') return fs;
      throw new Error('Only fs can be required here, not ' + name + '. Files of the workspace can be imported.');
    },
    setTimeout(act, ms, ...args) {
      timers.set(++lastTimer, { act: () => act(...args), at: Date.now() + (Number(ms) || 0) });
      return lastTimer;
    },
    clearTimeout: (timer) => void timers.delete(timer),
  });
  return () => {
    const [next] = [...timers].sort(([, a], [, b]) => a.at - b.at);
    if (!next) return false;
    timers.delete(next[0]);
    call('sleep', next[1].at - Date.now());
    next[1].act();
    return true;
  };
}`;

const FS_FUNCTIONS = ['readFile', 'writeFile', 'appendFile', 'readdir', 'mkdir', 'rm', 'exists', 'stat'];

/** One statement each, since the engine exports nothing from a destructuring one. */
export const FS_MODULE = `export default fs;
${FS_FUNCTIONS.map((name) => `export const ${name}Sync = fs.${name}Sync;`).join('\n')}`;
