import { Client, type ClientOptions, type Transport } from '@modelcontextprotocol/client';
import { onTestFinished } from 'vitest';

/** The official client. `call` gives a tool's result as data, or `{ refused }` with the text of its error. */
export async function connect(transport: Transport, options?: ClientOptions) {
  const client = new Client({ name: 'ide', version: '1.0.0' }, options);
  onTestFinished(() => client.close());
  await client.connect(transport);
  async function call(name: string, args: Record<string, unknown> = {}, more?: Parameters<Client['callTool']>[1]) {
    const { content, isError } = await client.callTool({ name, arguments: args }, more);
    const text = content[0].type === 'text' ? content[0].text : '';
    return isError ? { refused: text } : JSON.parse(text);
  }
  return { client, call, names: async () => (await client.listTools()).tools.map(({ name }) => name) };
}
