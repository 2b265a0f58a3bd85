// Joins the compiled modules into a few files for each entry point. Node takes longer to load a file than to run most
// of ours, so this cuts a quarter from the start of every process. The code is not minified, so that stacks stay readable.
import { readFileSync } from 'node:fs';
import { isAbsolute } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'rolldown';

const at = (path) => fileURLToPath(new URL(`../${path}`, import.meta.url));

/** These are started by path, as a thread or a process. */
const PROGRAMS = ['dist/sandbox/quickjs/thread.js', 'dist/toolkits/sql/sqlite-child.js'];

const LANGGRAPH = ['@langchain/langgraph', '@langchain/langgraph-checkpoint', '@langchain/core'];

/** The subpaths that import a framework: what each exports, and the packages that it needs. */
const ADAPTERS = {
  adk: ['fromAdk', ['@google/adk']],
  langchain: ['fromLangChain', LANGGRAPH],
  langgraph: ['fromLangGraph', LANGGRAPH],
  'openai-agents': ['fromOpenAIAgents', ['@openai/agents-core']],
};

/**
 * Node looks for every static import before it runs any code, and its error for a missing package names no remedy. So
 * each of those subpaths gets an entry point that imports the adapter only as it runs.
 */
const adapterEntries = {
  name: 'adapter-entries',
  resolveId: (id) => (id.startsWith('adapter:') ? id : null),
  load(id) {
    if (!id.startsWith('adapter:')) return null;
    const name = id.slice('adapter:'.length);
    const [exported, packages] = ADAPTERS[name];
    const [loader, adapter] = ['kernel/optional', `harness/${name}/index`].map((path) =>
      JSON.stringify(at(`.cache/modules/${path}.js`)),
    );
    return `import { importAdapter } from ${loader};
      export const { ${exported} } = await importAdapter('perdure/${name}', ${JSON.stringify(packages)}, () => import(${adapter}));`;
  },
};

function entryOf(name) {
  const adapter = /^harness\/(.*)\/index$/.exec(name)?.[1];
  return Object.hasOwn(ADAPTERS, adapter) ? `adapter:${adapter}` : at(`.cache/modules/${name}.js`);
}

export async function bundleModules() {
  const { exports, bin } = JSON.parse(readFileSync(at('package.json'), 'utf8'));
  const names = [...Object.values(exports), ...Object.values(bin), ...PROGRAMS].flatMap(
    (path) => /dist\/(.*)\.js$/.exec(path)?.[1] ?? [],
  );
  await build({
    input: Object.fromEntries(names.map((name) => [name, entryOf(name)])),
    plugins: [adapterEntries],
    platform: 'node',
    external: (specifier, _importer, resolved) =>
      !resolved && !/^(\.|adapter:)/.test(specifier) && !isAbsolute(specifier),
    output: { dir: at('dist'), chunkFileNames: 'chunks/[name]-[hash].js', comments: false },
  });
}
