import { resolve } from 'node:path';
import { z } from 'zod';
import type { ToolSource } from '../agent/options.js';
import { askPerson } from '../tool/ask-person.js';
import * as kits from '../toolkits/index.js';
import { amounts, keyTemplate, RECHECK_SHAPE } from '../toolkits/overrides/options.js';
import { approval, count, effect, flag, keys, name, names, positive, text, word, words } from './fields.js';
import { sandbox, sandboxesIn } from './sandbox.js';

/** Makes a toolkit, given the folder of the file that names it. */
type Maker = (folder: string) => ToolSource;

const approver = z.enum(['user', 'operator']).describe("With user, the session's user may give the approvals.");
const rules = {
  once: keyTemplate.describe('A key under which only one call takes effect, as in "refund:{{order}}".'),
  spends: amounts.describe('The whole units that a call draws from each budget: a number, or as in "{{cents}}".'),
  recheck: keys(RECHECK_SHAPE, { tool: text }).describe('A call of a read tool, whose reply an approval rests on.'),
  approvals: count.describe('How many different people must approve.'),
};
const overrides = z.record(z.string(), keys(rules)).describe('Rules for single tools, by name.');
const common = { name, approval, approver, untrusted: flag, overrides };
const network = { timeoutSeconds: positive, maxBytes: count, privateAddresses: names };
const credentials = keys({
  bearer: text,
  basic: keys({}, { user: text, password: text }),
  headers: words,
  query: words,
});

const ask = keys({ name, description: text, expiry: keys({ value: z.json() }, { seconds: positive }) });
const browser = keys(
  {
    approval,
    approver,
    untrusted: flag,
    privateAddresses: names,
    tools: names,
    executablePath: text,
    sandbox: flag,
    idleSeconds: positive,
    maxSessions: count,
  },
  { origins: names },
);
const files = keys({ ...common, write: flag, hidden: flag, maxBytes: count }, { root: text });
const http = keys(
  {
    ...common,
    ...network,
    credentials: z.record(z.string(), credentials),
    methods: z.array(z.enum(['POST', 'PUT', 'PATCH', 'DELETE'])),
  },
  { hosts: names },
);
const openapi = keys(
  {
    ...common,
    ...network,
    baseUrl: text,
    credentials,
    operations: names,
    overrides: z.record(z.string(), keys({ name, description: text, effect, ...rules })),
    idempotencyHeader: z.union([text, z.literal(false)]),
  },
  { spec: z.union([text, z.record(z.string(), z.json())]) },
);
const search = keys(
  { ...common, ...network, url: text, apiKey: text, maxResults: count },
  { provider: z.enum(['searxng', 'brave']) },
);
const slack = keys(
  { ...common, token: text, apiUrl: text, post: z.union([flag, names]) },
  { channels: z.record(z.string(), text) },
);
const sql = keys({ ...common, maxRows: count, timeoutSeconds: positive }, { db: text });

/** Every toolkit that a file can name: its options, how to make it, and which of the options are paths. */
export const toolkits = keys({
  ask: toolkit(ask, askPerson),
  browser: toolkit(browser, kits.browserTools, 'executablePath'),
  files: toolkit(files, kits.fileTools, 'root'),
  http: toolkit(http, kits.httpTools),
  openapi: toolkit(openapi, kits.openApiTools, 'spec'),
  sandbox: z.union([sandbox, z.array(sandbox)]).transform((given) => sandboxesIn([given].flat())),
  search: toolkit(search, kits.searchTools),
  slack: toolkit(slack, kits.slackTools),
  sql: toolkit(sql, kits.sqlTools, 'db'),
});

export const mcpServer = keys({
  command: text.describe('Looked for in node_modules/.bin, then on the PATH. No shell runs it.'),
  args: z.array(word),
  env: words,
  cwd: text.describe("By default this file's folder."),
  url: text.describe('A streamable HTTP endpoint.'),
  headers: words,
  tools: names.describe('The tools to offer. Default all.'),
  prefix: name,
  trusted: flag.describe("Believes what the server says about its tools' effects."),
  effects: z.record(z.string(), effect),
  approval,
  approver,
  overrides,
  oauth: keys(
    {
      clientId: text.describe('By default Perdure registers itself with the authorisation server.'),
      clientSecret: text,
      issuer: text.describe('The only authorisation server that "clientId" may be used with.'),
      scopes: names,
      requireLogin: flag.describe("Opens a link only in a browser that the server knows as the session's user."),
      privateAddresses: names,
    },
    { redirectUrl: text.describe("The public address of Perdure's /v1/oauth/callback.") },
  ).describe('Has each user sign in.'),
  elicitation: flag.describe('Whether the server may put questions to a person. Default true.'),
  maxConnections: count,
  idleSeconds: positive,
  untrusted: flag,
  silenceSeconds: positive,
  timeoutSeconds: positive,
});

/** One set of options, or a list of them for several toolkits of the kind. */
function toolkit<Options extends object>(
  options: z.ZodType<Options>,
  make: (options: NoInfer<Options>) => ToolSource,
  ...paths: (keyof Options)[]
): z.ZodType<Maker> {
  const makeIn = (folder: string, given: Options): ToolSource => {
    const resolved = paths.flatMap((key) => {
      const path = given[key];
      return typeof path === 'string' && !/^[a-z]{2,}:\/\//i.test(path) ? [[key, resolve(folder, path)]] : [];
    });
    return make({ ...given, ...Object.fromEntries(resolved) });
  };
  return z
    .union([options, z.array(options)])
    .transform(
      (given) => (folder: string) => (Array.isArray(given) ? given : [given]).map((one) => makeIn(folder, one)),
    );
}
