import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { readDataset } from 'perdure/evals';
import { expect, test } from 'vitest';
import { tempDir } from '../support/stores.js';

function read(name: string, content: string | Buffer) {
  const path = join(tempDir(), name);
  writeFileSync(path, content);
  return readDataset(path);
}

const CLEAN = 'input,expected,tools\n"Café, two\nlines",007,"a, b"\nBye,,\n';

test.for<[string, string, string | Buffer]>([
  ['clean CSV', 'a.csv', CLEAN],
  ['a BOM and CRLF', 'a.csv', `\ufeff${CLEAN.replaceAll('\n', '\r\n')}`],
  [
    'UTF-16 with tabs',
    'a.txt',
    Buffer.from('\ufeffinput\texpected\ttools\n"Café, two\nlines"\t007\ta b\nBye\t\t', 'utf16le'),
  ],
  [
    'a title, semicolons and empty rows',
    'a.csv',
    'Cases, May;;\n;;\n INPUT ;Expected Output;Tools\n"Café, two\nlines";007;a, b\n\n;;\nBye',
  ],
  ['a sep= line', 'a.csv', 'sep=~\ninput~expected~tools\n"Café, two\nlines"~007~a,b\nBye'],
  [
    'JSON Lines',
    'a.jsonl',
    '{"input":"Café, two\\nlines","expected":"007","tools":["a",{"name":"b"}]}\n\n{"Input":"Bye"}',
  ],
  ['YAML', 'a.yaml', 'cases:\n- input: "Café, two\\nlines"\n  expected: 007\n  tools: [a, b]\n- input: Bye'],
])('a file with %s gives the same cases', async ([, name, content]) => {
  expect(await read(name, content)).toEqual([
    { id: expect.any(String), input: 'Café, two\nlines', expected: '007', tools: [{ tool: 'a' }, { tool: 'b' }] },
    { id: expect.any(String), input: 'Bye' },
  ]);
});

test.for([
  ['a.csv', 'Title\n\ninput,expected\n"a\nb",c\n,d', 'line 6: It has no "input"'],
  ['a.csv', 'input,expected\na,b\nc,d,e', 'line 3: It has more cells'],
  ['a.csv', 'input,expected\na,b\n"c,d\ne,f', 'line 3: Its double quotes'],
  ['a.csv', 'input,expeted\na,b', 'line 2: "expeted" is not a field'],
  ['a.csv', 'id,input\n1,a\n1,b', 'line 3: An earlier row'],
  ['a.csv', 'input,tools\na,"[{tool"', 'line 2: "tools" must'],
  ['a.csv', 'question,answer\na,b', 'no "input" column'],
  ['a.jsonl', '{"input":"a"}\n\n{"input":', 'line 3: Each line'],
  ['a.yaml', '- input: a\n# b\n- expected: c', 'line 3: It has no "input"'],
  ['a.jsonl', '\n', 'has no cases'],
])('%s with %j is refused: %s', async ([name, content, message]) => {
  await expect(read(name, content)).rejects.toMatchObject({
    code: 'invalid_input',
    message: expect.stringContaining(message),
  });
});
