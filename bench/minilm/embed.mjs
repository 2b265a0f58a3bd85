import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { Tokenizer } from '@huggingface/tokenizers';
import { env, InferenceSession, Tensor } from 'onnxruntime-web';

const MODEL = 'https://huggingface.co/Xenova/all-MiniLM-L6-v2/resolve/main';
const FOLDER = join(import.meta.dirname, '../../.cache/all-MiniLM-L6-v2');
const LONGEST_TOKENS = 256;

async function fetched(name) {
  const path = join(FOLDER, basename(name));
  if (!existsSync(path)) {
    const response = await fetch(`${MODEL}/${name}`);
    if (!response.ok) throw new Error(`${response.url} answered ${response.status}.`);
    mkdirSync(FOLDER, { recursive: true });
    writeFileSync(`${path}.part`, Buffer.from(await response.arrayBuffer()));
    renameSync(`${path}.part`, path);
  }
  return readFileSync(path);
}

env.wasm.numThreads = 1;
const tokenizer = new Tokenizer(
  JSON.parse(await fetched('tokenizer.json')),
  JSON.parse(await fetched('tokenizer_config.json')),
);
const session = await InferenceSession.create(await fetched('onnx/model.onnx'));
const known = new Map();

/** The sum of the tokens' vectors, which points the same way as their mean. */
async function embed(text) {
  const ids = tokenizer.encode(text).ids.slice(0, LONGEST_TOKENS);
  const tensor = (values) => new Tensor('int64', BigInt64Array.from(values, BigInt), [1, ids.length]);
  const { last_hidden_state: states } = await session.run({
    input_ids: tensor(ids),
    attention_mask: tensor(ids.map(() => 1)),
    token_type_ids: tensor(ids.map(() => 0)),
  });
  const sum = new Float32Array(states.dims[2]);
  for (const [index, value] of states.data.entries()) sum[index % sum.length] += value;
  return sum;
}

export async function miniLm(texts) {
  for (const text of texts) if (!known.has(text)) known.set(text, await embed(text));
  return texts.map((text) => known.get(text));
}
