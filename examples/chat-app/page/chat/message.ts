import type { UIMessage } from 'ai';
import type { ChatMessage } from 'perdure/client';

export type Message = UIMessage<ChatMessage['metadata']>;

export const textOf = ({ parts }: Message) => parts.map((part) => (part.type === 'text' ? part.text : '')).join('');
