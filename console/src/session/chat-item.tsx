import type { ReactNode } from 'react';
import { dollars, duration, gist } from '../data/format';
import { Badge } from '../ui/badge';
import { Disclosure } from '../ui/disclosure';
import { Icon } from '../ui/icon';
import { SessionLink } from '../ui/session-link';
import { Sources } from '../ui/sources';
import { Time } from '../ui/time';
import { Labelled, Value } from '../ui/value';
import type { CallCard, Item, ShownReply } from './conversation';

export function ChatItem({ item, agent }: { item: Item; agent: string }): ReactNode {
  if (item.kind === 'call') return <CallItem call={item} />;
  if (item.kind === 'reply') return <ReplyItem reply={item} agent={agent} />;
  if (item.kind === 'note')
    return (
      <p className={item.tone}>
        {item.text} {item.sessionId && <SessionLink id={item.sessionId} />}
      </p>
    );
  return (
    <div className="bubble">
      <div className="byline">
        <b>{item.by || 'Input'}</b> {item.steered && 'steered the turn'} <Time at={item.time} />
      </div>
      <Value value={item.input} prose />
    </div>
  );
}

function ReplyItem({ reply, agent }: { reply: ShownReply; agent: string }): ReactNode {
  return (
    <div className={reply.streaming ? 'grow streaming' : 'grow'}>
      <div className="byline">
        <b>{agent}</b> {reply.model} {reply.usd ? `· ${dollars(reply.usd)}` : ''}
      </div>
      {reply.reasoning && (
        <Disclosure className="muted" summary="Reasoning">
          <Value value={reply.reasoning} prose />
        </Disclosure>
      )}
      {reply.providerCalls?.map((call) => (
        <CallItem key={call.id} call={call} byProvider />
      ))}
      <Value value={reply.text} prose />
      <Sources sources={reply.sources} />
    </div>
  );
}

function CallItem({ call, byProvider }: { call: CallCard; byProvider?: boolean }): ReactNode {
  const summary = (
    <>
      <Icon name="tool" />
      <b className="id">{call.tool}</b>
      <span className="grow clip muted">{gist(call.args)}</span>
      {byProvider && <span className="muted">run by the provider</span>}
      {call.ms !== undefined && <span className="muted">{duration(call.ms)}</span>}
      <Badge status={call.status} />
    </>
  );
  return (
    <Disclosure className="card grow line" summary={summary}>
      <Labelled label={call.edited ? 'Arguments, as edited' : 'Arguments'} value={call.args} />
      <Labelled label="Note" value={call.note} />
      <Labelled label="Result" value={call.result} />
      <Labelled label="Error" value={call.error} />
    </Disclosure>
  );
}
