import { connection } from 'next/server';
import { perdure } from '../../perdure.js';

export default async function Count() {
  await connection();
  const { items } = await (await perdure.runtime()).sessions({ agent: 'version' });
  return <p>{`Sessions: ${items.length}`}</p>;
}
