import type { SendMode, SessionState } from 'perdure/client';
import { type KeyboardEvent, type ReactNode, useState } from 'react';
import { useAction } from '../data/action';
import { inputFor, useAgents } from '../data/agents';
import { BY, useRefusal } from '../data/caller';
import { client } from '../data/connection';
import { Button } from '../ui/button';
import { Choice } from '../ui/form';
import { Problem } from '../ui/states';

const MODES: readonly (readonly [SendMode, string])[] = [
  ['queue', 'After this turn'],
  ['steer', 'Steer this turn'],
  ['interrupt', 'Interrupt'],
];

export function Composer({ state }: { state: SessionState }): ReactNode {
  const agent = useAgents().find(({ name }) => name === state.agent);
  const refusal = useRefusal('operator');
  const action = useAction();
  const [text, setText] = useState('');
  const [mode, setMode] = useState<SendMode>();
  const [held, setHeld] = useState(false);
  const underWay = state.status === 'running' || state.status === 'waiting';
  const ready = text.trim() !== '' && !action.busy;
  if (held && !underWay) setHeld(false);

  async function send(): Promise<void> {
    await client.session(state.id).send(inputFor(agent, text), { mode: underWay ? mode : undefined, ...BY });
    setText((now) => (now === text ? '' : now));
    setHeld(underWay && mode !== 'interrupt');
  }
  function sendOnEnter(event: KeyboardEvent): void {
    if (event.key !== 'Enter' || event.shiftKey || event.nativeEvent.isComposing) return;
    event.preventDefault();
    if (ready) void action.run(send);
  }
  if (refusal) return <p className="composer muted">You can read this session, but not write to it. {refusal}</p>;
  return (
    <div className="composer stack">
      <Problem error={action.error} />
      {held && <output className="muted">Your message is stored, and shows here once the agent reads it.</output>}
      <div className="card row">
        <textarea
          className="grow"
          rows={1}
          aria-label="Message"
          aria-keyshortcuts="/"
          placeholder={`Message ${state.agent}`}
          value={text}
          onChange={({ target }) => setText(target.value)}
          onKeyDown={sendOnEnter}
        />
        {underWay && (
          <Choice
            aria-label="When"
            options={MODES}
            value={mode}
            onChange={({ target }) => setMode(MODES[target.selectedIndex]?.[0])}
          />
        )}
        <Button tone="primary" disabled={!ready} onClick={() => action.run(send)}>
          Send
        </Button>
      </div>
    </div>
  );
}
