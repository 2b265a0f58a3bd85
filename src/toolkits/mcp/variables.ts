import { homedir } from 'node:os';
import { basename, sep } from 'node:path';

export type Variables = Readonly<Record<string, string | undefined>>;

/** Rewrites the spellings of VS Code and Cursor, such as `${env:NAME}`, as `${NAME}`. `$${` is an escape, and stays. */
export function respellVariables(text: string): string {
  return text.replace(/\$\$\{|\$\{(?:env:([^{}]+)|input:([^{}]+)|\/)\}/g, (whole, name?: string, input?: string) => {
    if (whole === '$${') return whole;
    return `\${${name ?? (input ? inputVariable(input) : 'pathSeparator')}}`;
  });
}

/** VS Code asks a person for an input. A worker has no one to ask, so `${input:api-key}` is `MCP_INPUT_API_KEY`. */
function inputVariable(id: string): string {
  return `MCP_INPUT_${id.toUpperCase().replace(/\W/g, '_')}`;
}

/** Inputs exist to keep credentials out of the file. */
export function isInputVariable(name: string): boolean {
  return name.startsWith('MCP_INPUT_');
}

/** `env`, with the names that editors fill in themselves. */
export function withEditorVariables(env: Variables, folder: string): Variables {
  return {
    workspaceFolder: folder,
    workspaceFolderBasename: basename(folder),
    userHome: homedir(),
    pathSeparator: sep,
    ...env,
  };
}
