import { basename, dirname, resolve } from 'node:path';
import { isRecord } from '../../kernel/json.js';
import { misconfigured } from '../../kernel/options.js';
import { isSecretName } from '../secret-names.js';
import { optionsOf } from './block.js';
import { readJsonFile } from './file.js';
import type { McpServerForUsers } from './options.js';
import { isInputVariable, respellVariables, type Variables, withEditorVariables } from './variables.js';

export interface McpConfig {
  servers: [name: string, options: McpServerForUsers][];
  /** The credentials that variables gave. */
  secrets: string[];
}

const SUBJECT = 'mcpTools';
const EDITOR_FOLDERS = ['.vscode', '.cursor'];
const REFERENCE = /\$\{([A-Za-z_]\w*)(?::-([^{}]*))?\}/g;
const EDITOR_ONLY = /\$\{(config|command|workspaceFolder):[^-][^{}]*\}/;
const FILLED_KEYS = ['command', 'args', 'env', 'envFile', 'cwd', 'url', 'headers', 'oauth'];

export function subjectOf(server: string): string {
  return `The MCP server "${server}"`;
}

/** The key under which a whole file holds its servers, if this is one. A server may itself have such a name. */
export function wrapperKey(config: Record<string, unknown>): string | undefined {
  return ['mcpServers', 'servers'].find((key) => {
    const held = config[key];
    return isRecord(held) && typeof held.command !== 'string' && typeof held.url !== 'string';
  });
}

/** Reads servers by name, the contents of an editor's file, or the path of such a file. */
export function readConfig(given: unknown, env: Variables): McpConfig {
  const isPath = typeof given === 'string';
  const config = isPath ? readJsonFile(SUBJECT, given) : given;
  const key = isRecord(config) ? wrapperKey(config) : undefined;
  const blocks = isRecord(config) && key ? config[key] : config;
  if (!isRecord(blocks) || !Object.values(blocks).every(isRecord)) {
    if (isPath) throw misconfigured(SUBJECT, `${given} must hold servers by name, under "mcpServers" or "servers".`);
    throw misconfigured(SUBJECT, "give each server a name, as in { files: { command: '…' } }.");
  }
  const folder = isPath ? workspaceOf(given) : undefined;
  const variables = withEditorVariables(env, folder ?? resolve());
  const secrets: string[] = [];
  const servers = Object.entries(blocks).flatMap(([name, block]): McpConfig['servers'] => {
    if (!isRecord(block) || block.disabled === true) return [];
    const subject = subjectOf(name);
    // What a program wrote for Perdure is taken as it is, since its "${…}" may be meant for a shell.
    const isEditors = isPath || key !== undefined || block.type !== undefined;
    if (!isEditors) warnOfVariables(subject, block);
    const options = optionsOf(subject, isEditors ? filled(subject, block, variables, secrets) : block, folder);
    return options ? [[name, options]] : [];
  });
  return { servers, secrets };
}

function workspaceOf(path: string): string {
  const folder = dirname(resolve(path));
  return EDITOR_FOLDERS.includes(basename(folder)) ? dirname(folder) : folder;
}

function warnOfVariables(subject: string, { env, url, headers }: Record<string, unknown>): void {
  if (!/\$\{[a-z_]/i.test(JSON.stringify([env, url, headers]))) return;
  process.emitWarning(
    `${subject} has a "\${…}" that is sent as written. To have it filled in, give the server a "type".`,
  );
}

function filled(subject: string, block: Record<string, unknown>, variables: Variables, secrets: string[]): object {
  const fillText = (text: string, key: string): string => {
    const [unknown] = EDITOR_ONLY.exec(text) ?? [];
    if (unknown) throw misconfigured(subject, `only an editor can fill in ${unknown}. Use \${env:NAME} instead.`);
    return respellVariables(text).replace(REFERENCE, (_whole, name: string, fallback: string | undefined) => {
      const value = (Object.hasOwn(variables, name) && variables[name]) || fallback;
      if (value === undefined)
        throw misconfigured(subject, `"${key}" needs the variable ${name}, which is not set. Set it.`);
      const isSecret = key === 'headers' || isSecretName(name) || isInputVariable(name);
      if (isSecret && value !== fallback) secrets.push(value.trim());
      return value;
    });
  };
  const fill = (value: unknown, key: string): unknown => {
    if (typeof value === 'string') return fillText(value, key);
    if (Array.isArray(value)) return value.map((each) => fill(each, key));
    if (!isRecord(value)) return value;
    return Object.fromEntries(Object.entries(value).map(([name, each]) => [name, fill(each, key)]));
  };
  const entries = Object.entries(block);
  return Object.fromEntries(entries.map(([key, value]) => [key, FILLED_KEYS.includes(key) ? fill(value, key) : value]));
}
