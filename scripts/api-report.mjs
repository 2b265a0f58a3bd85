// Keeps api/*.api.md, the record of every public name, in step with dist/. With --check it only compares.
import { mkdirSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { CompilerState, Extractor, ExtractorConfig } from '@microsoft/api-extractor';

const root = fileURLToPath(new URL('..', import.meta.url));
const check = process.argv.includes('--check');
const scratch = mkdtempSync(join(tmpdir(), 'perdure-api-'));
const { exports } = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'));
const entries = Object.entries(exports)
  .filter(([, target]) => target.endsWith('.js'))
  .map(([subpath, target]) => ({
    name: subpath === '.' ? 'perdure' : subpath.slice(2),
    types: join(root, target.replace(/\.js$/, '.d.ts')),
  }));

function configOf({ name, types }) {
  const compilerOptions = { target: 'es2023', module: 'nodenext', strict: true, skipLibCheck: true, types: ['node'] };
  const quiet = { default: { logLevel: 'none' } };
  return ExtractorConfig.prepare({
    packageJsonFullPath: join(root, 'package.json'),
    configObjectFullPath: undefined,
    configObject: {
      projectFolder: root,
      mainEntryPointFilePath: types,
      newlineKind: 'lf',
      compiler: { overrideTsconfig: { compilerOptions, files: [types] } },
      apiReport: { enabled: true, reportFileName: name, reportFolder: join(root, 'api'), reportTempFolder: scratch },
      messages: { extractorMessageReporting: quiet, tsdocMessageReporting: quiet },
    },
  });
}

mkdirSync(join(root, 'api'), { recursive: true });
const configs = entries.map(configOf);
const compilerState = CompilerState.create(configs[0], { additionalEntryPoints: entries.map(({ types }) => types) });
const messageCallback = (message) => {
  message.handled = message.logLevel !== 'error';
};
const results = configs.map((config) =>
  Extractor.invoke(config, { compilerState, localBuild: !check, messageCallback }),
);
rmSync(scratch, { recursive: true });

const failed = entries.filter(
  (_, index) => results[index].errorCount > 0 || (check && results[index].apiReportChanged),
);
if (failed.length > 0) {
  console.error(`The API report is out of date for: ${failed.map(({ name }) => name).join(', ')}.`);
  console.error('If the change is meant, run `npm run api` and commit api/.');
  process.exit(1);
}
