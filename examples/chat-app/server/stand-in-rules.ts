// What the stand-in says. It matches keywords, and understands nothing.
import type { LanguageModelV3Prompt, LanguageModelV3ToolResultPart } from '@ai-sdk/provider';
import type { Order } from './orders.js';

type Reply = { reasoning?: string; text?: string; tool?: string; args?: object };

export function replyTo(prompt: LanguageModelV3Prompt): Reply {
  const parts = prompt.findLast((message) => message.role === 'user')?.content ?? [];
  const texts = parts.map((part) => (part.type === 'text' ? part.text : `a file of type ${part.mediaType}`));
  const said = texts.pop() ?? '';
  const last = prompt.at(-1);
  const result = last?.role === 'tool' && last.content.find((part) => part.type === 'tool-result');
  if (result) return afterTool(result, said);
  if (texts.length > 0) return { text: `Thank you. I received ${texts.map(excerptOf).join(' and ')}` };
  if (/order|cancel|refund/i.test(said))
    return { reasoning: 'This is about an order, so I will look up their orders first.', tool: 'list_orders' };
  if (/hours|open/i.test(said))
    return { reasoning: 'The hours are in UTC. The browser knows the time zone.', tool: 'get_time_zone' };
  return {
    text:
      `You wrote: “${said}”\n\nI am a stand-in that follows a few fixed rules, and not a language model. I can list ` +
      'your orders, cancel one, ask staff for a refund, take a file, or give our opening hours.\n\nEach word of this ' +
      'reply is stored before you see it. Reload the page now, or kill the server and start it again: the reply will ' +
      'still reach its end, with no word missing and none repeated.',
  };
}

function afterTool({ toolName, output }: LanguageModelV3ToolResultPart, said: string): Reply {
  const value = 'value' in output ? output.value : output.reason;
  if (output.type !== 'json' && output.type !== 'text') return { text: `I have changed nothing. ${value}` };
  if (toolName === 'get_time_zone') return { text: `Staff are in from ${hoursIn(String(value))}.` };
  const result = typeof value === 'string' ? JSON.parse(value) : value;
  if (toolName === 'list_orders') return afterListing(result.orders, said);
  return { text: `Done. Order ${result.id} (${result.item}) is ${result.status}.` };
}

function afterListing(orders: Order[], said: string): Reply {
  const action = /cancel|refund/i.exec(said)?.[0].toLowerCase();
  if (!action)
    return { text: 'Those are your orders. I can cancel one that is being prepared, or refund a delivered one.' };
  const named = orders.find(({ id, item }) => new RegExp(`${id}|${item.split(' ').at(-1)}`, 'i').test(said));
  const order = named ?? orders.find(({ status }) => status === (action === 'cancel' ? 'preparing' : 'delivered'));
  if (!order) return { text: `You have no order that I can ${action}.` };
  const name = `order ${order.id} (${order.item})`;
  if (action === 'cancel') return { text: `I can cancel ${name}.`, tool: 'cancel_order', args: { order: order.id } };
  return { text: `I will ask staff to refund ${name}.`, tool: 'refund_order', args: { order: order.id, reason: said } };
}

/** A text file reaches a model as its content, inside a tag. */
function excerptOf(file: string): string {
  const [, content] = /^<[^>]*>\s*([^\n]{0,120})/.exec(file) ?? [];
  return content === undefined ? `${file}, which only a real model can read.` : `a file that begins: “${content}”`;
}

function hoursIn(timeZone: string): string {
  const format = new Intl.DateTimeFormat('en-GB', { timeZone, timeStyle: 'short' });
  const [from, to] = [9, 17].map((hour) => format.format(new Date().setUTCHours(hour, 0)));
  return `${from} to ${to}, in your time zone (${timeZone})`;
}
