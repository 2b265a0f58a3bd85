import { parseHostPattern } from '../../net/hosts.js';
import type { Language, SandboxSpec } from '../backend.js';
import { CONTROL, SEARCH_PATH, WORKSPACE } from './system.js';

export const PROXY_SOCKET = 'proxy';
const PROXY_PORT = 3128;

/**
 * Process 1, which nothing inside can signal. The host sends it lines of a verb and a mark, and it answers with the mark
 * on both streams. Output goes through `cat`, since programs expect pipes and Node offers only sockets. A job's marks
 * travel behind its output, so they come even if something in the background holds the pipes open.
 */
export const SUPERVISOR = `
{ echo 1000 >/proc/self/oom_score_adj; } 2>/dev/null
while read -r verb mark limits; do
  case $verb in
    run)
      { { setsid -w prlimit $limits sh ${CONTROL}/job; printf '%s%03d' $mark $?; printf '%s000' $mark >&2; } \\
        2>&1 >&3 3>&- | cat >&2; } </dev/null 3>&1 | cat &
      continue ;;
    sweep) while kill -9 -1; do (:); done 2>/dev/null ;;
  esac
  printf '%s000' $mark; printf '%s000' $mark >&2
done
`;

/** Runs each program in one namespace, printing to the job that asked. The open answer tells that job if it dies. */
export const INTERPRETER = `
import os, sys, traceback, types
main = sys.modules['__main__'] = types.ModuleType('__main__')
sys.path[0], sys.argv, interpreter = '', ['-'], os.getpid()
while True:
    with open('/tmp/.python/ask') as ask: job = ask.read().strip()
    with open('/tmp/.python/answer', 'w') as answer:
        for stream in 1, 2:
            pipe = os.open(f'/proc/{job}/fd/{stream}', os.O_WRONLY)
            os.dup2(pipe, stream)
            os.close(pipe)
        status = 0
        try:
            with open('${CONTROL}/source', 'rb') as source: code = source.read()
            exec(compile(code, '<stdin>', 'exec'), main.__dict__)
        except SystemExit as end:
            status = end.code or 0
            if not isinstance(status, int):
                print(status, file=sys.stderr)
                status = 1
        except BaseException as error:
            traceback.print_exception(type(error), error, error.__traceback__.tb_next)
            status = 1
        if os.getpid() != interpreter: os._exit(status)
        print(status % 256, file=answer)
`;

const ASK_INTERPRETER = `
if ! { read -r interpreter </tmp/.python/pid && kill -0 $interpreter; } 2>/dev/null; then
  command -v python3 >/dev/null || { echo 'python3: not found' >&2; exit 127; }
  rm -rf /tmp/.python && mkdir /tmp/.python && mkfifo /tmp/.python/ask /tmp/.python/answer || exit
  python3 ${CONTROL}/interpreter &
  echo $! >/tmp/.python/pid
fi
sh -c 'echo $1 >/tmp/.python/ask; read -r status </tmp/.python/answer && exit $status
  rm -rf /tmp/.python; echo "Python ended, and its variables are gone." >&2; exit 1' sh $$`;

/**
 * Programs know proxies by port, not by socket. The first line that socat logs says that it is listening. It ends with
 * the command, connections and all, since gVisor cannot save a socket that leads to the host.
 */
const OPEN_BRIDGE = `
bridge=$({ setsid socat -d -d TCP4-LISTEN:${PROXY_PORT},bind=127.0.0.1,reuseaddr,fork,backlog=128 \\
  UNIX-CONNECT:${CONTROL}/${PROXY_SOCKET} 2>&1 & echo $!; } | head -n 2 | grep -x '[0-9]*')
trap 'kill -9 -$bridge 2>/dev/null' EXIT`;

/** Debian 12's gVisor refuses a flag that its `ls` and `stat` pass to `statx`. BusyBox's do without. */
export const BUSYBOX_FOLDER = '/opt/busybox';
const MEND_LS = `/bin/ls -d / >/dev/null 2>&1 || PATH=${BUSYBOX_FOLDER}:$PATH`;

const RUN: Record<Language, string> = {
  shell: `"$(command -v bash || echo sh)" ${CONTROL}/source`,
  python: `python3 - <${CONTROL}/source`,
  javascript: `node - <${CONTROL}/source`,
};

/** The script that runs one command, whose text is in a file of its own and so needs no quoting. */
export function jobScript(language: Language, { env, network }: SandboxSpec, keepsProcesses: boolean): string {
  const variables = {
    PATH: SEARCH_PATH,
    HOME: '/tmp',
    LANG: 'C.UTF-8',
    // What was printed must be out before a limit ends the program, and caches do not belong in revisions.
    PYTHONUNBUFFERED: '1',
    PYTHONDONTWRITEBYTECODE: '1',
    ...(network && proxyVariables(network.hosts)),
    ...env,
  };
  return [
    `cd ${WORKSPACE} || exit`,
    network ? OPEN_BRIDGE : '',
    ...Object.entries(variables).map(([name, value]) => `export ${name}='${value.replaceAll("'", "'\\''")}'`),
    keepsProcesses ? MEND_LS : '',
    language === 'python' && keepsProcesses ? ASK_INTERPRETER : `${network ? '' : 'exec '}${RUN[language]}`,
  ].join('\n');
}

/** Loopback is the sandbox's own, for servers that the code starts, unless the rules name the host's. */
function proxyVariables(hosts: readonly string[]): Record<string, string> {
  const url = `http://127.0.0.1:${PROXY_PORT}`;
  const own = ['localhost', '127.0.0.1'].filter((name) => !hosts.some((host) => parseHostPattern(host).host === name));
  const names = Object.entries({ http_proxy: url, https_proxy: url, no_proxy: own.join(',') });
  const both = [...names, ...names.map(([name, value]) => [name.toUpperCase(), value])];
  return { ...Object.fromEntries(both), NODE_USE_ENV_PROXY: '1' };
}
