// Never run: known-event.test.ts compiles it against dist/, so a wrong type or an unused `@ts-expect-error` fails there.
import { type Event, isEvent, type KnownEvent, type Session, type StopReason } from 'perdure';
import { type KnownEvent as ClientEvent, isEvent as isClientEvent } from 'perdure/client';
import { expectTypeOf } from 'vitest';
import { eventTypesOf, type KernelEvents, type StepKind } from '../../dist/kernel/events.js';

export function narrows(event: Event): void {
  if (isEvent(event, 'model.delta')) {
    expectTypeOf(event.type).toEqualTypeOf<'model.delta'>();
    expectTypeOf(event.data.text).toEqualTypeOf<string>();
    // @ts-expect-error Only a completed reply has content.
    event.data.content;
  } else if (isClientEvent(event, 'turn.ended')) expectTypeOf(event.data.stopReason).toEqualTypeOf<StopReason>();
  else if (isEvent(event, 'send.started')) expectTypeOf(event.data.to).toEqualTypeOf<string>();
  else if (isEvent(event, 'tool.late')) expectTypeOf(event.data.step).toEqualTypeOf<string>();
  else if (isEvent(event, 'session.cancelled')) expectTypeOf(event.data.by).toEqualTypeOf<string | undefined>();
  else expectTypeOf(event).toEqualTypeOf<Event>();

  // @ts-expect-error There is no such type.
  isEvent(event, 'turn.finished');
  // @ts-expect-error The purpose of a last call always names its limit.
  if (isEvent(event, 'model.started') && event.data.purpose === 'last_call') return;
}

export function switches(event: KnownEvent): string | undefined {
  switch (event.type) {
    case 'tool.started':
      return event.data.tool;
    case 'task.added':
      return event.data.task.title;
    default:
      return undefined;
  }
}

export async function staysOpen(session: Session): Promise<Event> {
  for await (const event of session.events()) {
    expectTypeOf(event.type).toEqualTypeOf<string>();
    expectTypeOf(event.data.anything).toBeUnknown();
  }
  return { seq: 1, time: 0, type: 'my.own', data: { anything: 1 } };
}

expectTypeOf<KnownEvent>().toExtend<Event>();
expectTypeOf<ClientEvent['type']>().toEqualTypeOf<KnownEvent['type']>();
expectTypeOf<KnownEvent<'slot.due'>['data']>().toEqualTypeOf<{ slot: number }>();
// The kernel builds these names from a step's kind, so no constructor vouches for them.
expectTypeOf<`${StepKind}.${'started' | 'failed' | 'completed' | 'late'}`>().toExtend<KnownEvent['type']>();

// @ts-expect-error A constructor needs a type that is in its table.
eventTypesOf<KernelEvents>()('turn.finished');
// @ts-expect-error A constructor takes the data that its table declares.
eventTypesOf<KernelEvents>()('session.freed')({ reason: 'boredom' });
