import { readFile } from 'node:fs/promises';
import { extname } from 'node:path';
import { invalid } from '../features/accept.js';
import type { EvalCase } from '../features/evals/api.js';
import { messageOf } from '../kernel/errors.js';
import { decodeText } from '../net/charset.js';
import { casesOf, type Row, structured } from './cases.js';

/** Reads JSON Lines, CSV, TSV, YAML or a JSON array. A bad row is named by its line. */
export async function readDataset(path: string): Promise<EvalCase[]> {
  const bytes = await readFile(path).catch((error) => {
    throw invalid(`Cannot read ${path}: ${error.code === 'ENOENT' ? 'there is no such file.' : messageOf(error)}`);
  });
  if (bytes.subarray(0, 4).toString('latin1') === 'PK\x03\x04')
    throw invalid(`${path} is a workbook or an archive. Save the sheet as CSV.`);
  const cases = casesOf(await rowsOf(path, decodeText(bytes).replace(/\r\n?/g, '\n')));
  if (cases.length === 0) throw invalid(`${path} has no cases. Each row needs an "input".`);
  return cases;
}

async function rowsOf(path: string, text: string): Promise<Row[]> {
  const extension = extname(path).toLowerCase();
  if (text.trim() === '') return [];
  if (['.yaml', '.yml'].includes(extension)) return yamlRows(path, text);
  if (['.csv', '.tsv'].includes(extension) || !(/json/.test(extension) || /^\s*[[{]/.test(text)))
    return (await import('./dataset-csv.js')).csvRows(path, text);
  // YAML reads any one JSON document, and knows the line of each item.
  const spansLines = /^\s*(\[|\{\s*(\n|"cases"))/.test(text) && structured(text) !== text;
  return spansLines || /^\s*\[/.test(text) ? yamlRows(path, text) : jsonRows(path, text);
}

function jsonRows(path: string, text: string): Row[] {
  return text.split('\n').flatMap((line, index) => {
    const where = `${path}, line ${index + 1}`;
    try {
      return line.trim() === '' ? [] : { where, value: JSON.parse(line.trim()) };
    } catch (error) {
      throw invalid(`${where}: Each line must be one JSON object. ${messageOf(error)}`);
    }
  });
}

async function yamlRows(path: string, text: string): Promise<Row[]> {
  const { isMap, isNode, isSeq, LineCounter, parseDocument, visit } = await import('yaml');
  const lineCounter = new LineCounter();
  const at = (offset = 0): string => `${path}, line ${lineCounter.linePos(offset).line}`;
  const document = parseDocument(text, { lineCounter, merge: true, prettyErrors: false });
  const [error] = document.errors;
  if (error) throw invalid(`${at(error.pos[0])}: ${error.message}`);
  // As numbers, an expected 007 or 1.10 would lose digits.
  visit(document, {
    Pair(_, { key, value }) {
      if (!/^(id|input|expected)$/i.test(String(key)) || !isNode(value) || !('type' in value)) return;
      if (typeof value.value === 'number' && String(value.value) !== value.source) value.value = value.source;
    },
  });
  const list = isMap(document.contents) ? document.contents.get('cases', true) : document.contents;
  if (!isSeq(list)) throw invalid(`${path} must hold a list of cases, at the top or under "cases".`);
  const values: unknown[] = list.toJS(document, { maxAliasCount: 10_000 });
  return list.items.map((item, index) => ({ where: at(isNode(item) ? item.range?.[0] : 0), value: values[index] }));
}
