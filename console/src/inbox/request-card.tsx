import type { Request } from 'perdure/client';
import { type ReactNode, useState } from 'react';
import { useAction } from '../data/action';
import { BY, useRefusal } from '../data/caller';
import { client } from '../data/connection';
import { isRecord } from '../data/format';
import { Badge } from '../ui/badge';
import { Button } from '../ui/button';
import { Form, TextArea } from '../ui/form';
import { SessionLink } from '../ui/session-link';
import { Problem } from '../ui/states';
import { Time } from '../ui/time';
import { Labelled, Value } from '../ui/value';
import { CHOICES, type Choice } from './choices';

export function RequestCard({ request, shownIn }: { request: Request; shownIn?: string }): ReactNode {
  const { kind, tool, args, message, sessionId, expiresAt, approvals, approvedBy = [], facts, factsBefore } = request;
  const refusal = useRefusal('operator');
  return (
    <article className="card request stack" aria-label={`${kind} ${tool ?? ''}`} tabIndex={-1} data-row>
      <header className="row">
        <Badge status={kind} />
        <b className="id grow">{tool}</b>
        {expiresAt && (
          <span className="muted">
            Expires <Time at={expiresAt} />
          </span>
        )}
        {sessionId !== shownIn && <SessionLink id={sessionId} />}
      </header>
      <Value value={message} prose />
      {!saidAlready(request) && <Value value={args} />}
      <Labelled label="Facts when it was approved" value={factsBefore} />
      <Labelled label="Facts" value={facts} />
      {approvals && (
        <p className="muted">
          Approval {approvedBy.length + 1} of {approvals}, each by a different person.
        </p>
      )}
      {kind === 'budget' && <a href="#/budgets">Change the cap</a>}
      {kind === 'code_changed' && (
        <p className="muted">
          The safe way on is to roll the code back or mend it: the session then goes on by itself. Going on with the new
          code may repeat an effect.
        </p>
      )}
      {refusal ? <p className="muted">You cannot answer. {refusal}</p> : <Answers request={request} />}
    </article>
  );
}

/** Whether the message holds all that the arguments do. What is to be approved is always shown. */
function saidAlready({ kind, args, message }: Request): boolean {
  if (args === null || kind === 'budget' || kind === 'code_changed') return true;
  return kind === 'question' && isRecord(args) && Object.values(args).every((value) => value === message);
}

function Answers({ request }: { request: Request }): ReactNode {
  const [chosen, setChosen] = useState<Choice>();
  const action = useAction();
  const send = async (choice: Choice, text?: string): Promise<void> =>
    client.session(request.sessionId).answer(request.id, { ...choice.answer(text), ...BY });
  function choose(choice: Choice, clicks: number): void {
    // An answered card leaves at once, so the second half of a double click would land on the next one.
    if (clicks > 1) return;
    if (choice.field) setChosen(choice);
    else void action.run(() => send(choice));
  }
  if (chosen?.field) {
    const { label, verb, required, json, initial } = chosen.field;
    return (
      <Form verb={verb} onSubmit={({ text }) => send(chosen, text)} onCancel={() => setChosen(undefined)}>
        <TextArea
          label={label}
          name="text"
          className={json ? 'id' : undefined}
          required={required}
          defaultValue={initial?.(request)}
          autoFocus
        />
      </Form>
    );
  }
  return (
    <>
      <Problem error={action.error} />
      <div className="row actions">
        {CHOICES[request.kind].map((choice) => (
          <Button
            key={choice.label}
            tone={choice.tone}
            disabled={action.busy}
            onClick={({ detail }) => choose(choice, detail)}
          >
            {choice.label}
          </Button>
        ))}
      </div>
    </>
  );
}
