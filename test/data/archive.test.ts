import { expect, test } from 'vitest';
import { agree, shop, textOf } from '../fork/shop.js';
import { eventsOf, openRuntime } from '../support/runtime.js';
import { onEachStore, sqliteDb } from '../support/stores.js';
import { forged } from './forged.js';

onEachStore('export and import', (newDb) => {
  test('export, import and export again gives the same file', async () => {
    const { runtime, story } = await shop(await newDb());
    const parent = await story();
    await parent.checkpoint('early', { at: 3 });
    await parent.send('later', { at: Date.now() + 1e9 });
    await parent.settled();
    await (await parent.fork({ id: 'b', at: 'early' })).settled();
    await (await runtime.session('b').fork({ id: 'c', input: 'hi' })).settled();
    await (await runtime.start('clerk', 'hi', { id: 'capped', budget: { tokens: 1e6 } })).settled();
    const file = await textOf(runtime.export());
    for (const record of ['checkpoint', 'mail', 'request', 'budget']) expect(file).toContain(`{"record":"${record}"`);

    for (const db of [await newDb(), sqliteDb()]) {
      const copy = (await openRuntime({ db })).tenant('elsewhere');
      expect((await copy.import(file)).imported).toEqual(['s', expect.stringMatching(/^packer-/), 'b', 'c', 'capped']);
      expect(await textOf(copy.export())).toBe(file);
      expect(await copy.tree('c')).toEqual(await runtime.tree('c'));
      expect(await copy.session('b').state()).toEqual(await runtime.session('b').state());
      expect(await eventsOf(copy.session('c'))).toEqual(await eventsOf(runtime.session('c')));
    }
  });

  test('a fork that waits on its child is answered elsewhere, and then reads its queued mail once', async () => {
    const here = await shop(await newDb());
    const fork = await (await here.story()).fork({ id: 'b', input: 'deliver' });
    for (const decision of ['approve', 'done'] as const)
      await fork.answer((await fork.settled()).requests[0]?.id ?? '', { decision });
    expect((await fork.settled()).requests).toMatchObject([{ tool: 'ship' }]);
    await fork.send('queued', { id: 'm' });

    const there = await shop(await newDb());
    await there.runtime.import(here.runtime.export(['b']));
    const moved = there.runtime.session('b');
    await moved.send('twice', { id: 'm' });
    expect(await agree(moved)).toEqual(['ship']);
    expect((await moved.state()).output).toBe('Done: queued');
    expect([there.effects, there.flaws]).toEqual([['ship'], []]);
    // The parent can follow, and shares the history that its fork brought.
    await there.runtime.import(here.runtime.export(['s']));
    expect(await eventsOf(there.runtime.session('s'))).toEqual(await eventsOf(here.runtime.session('s')));
  });

  test('a bad line is named, and nothing is stored', async () => {
    const { runtime, story } = await shop(await newDb());
    await story();
    const lines = (await textOf(runtime.export())).split(/(?<=\n)/);
    const target = await openRuntime({ db: await newDb() });
    const mail = lines.findIndex((line) => line.includes('"record":"mail"'));
    const cases: [string[], RegExp][] = [
      [lines.with(2, String(lines[2]).replace('buy', 'bye')), /^Line 3: Event 1 does not match its hash/],
      [lines.with(9, '{"record":"event"\n'), /^Line 10: This is not valid JSON/],
      [lines.with(1, String(lines[1]).replace('"completed"', '"fine"')), /^Line 2: At status/],
      [lines.toSpliced(5, 1), /^Line 6: Event 4 .* is missing/],
      [lines.toSpliced(5, 0, String(lines[4])), /^Line 6: Event 3 is out of place/],
      [lines.toSpliced(mail, 1), /lines before this one/],
      [lines.slice(0, -1), /cut off/],
      [lines.slice(1), /^Line 1: .*header/],
      [forged({}, [], [{ record: 'checkpoint', name: 'far', seq: 9 }]), /^Line 3: .*outside the log/],
      [[`[${lines.join(',').replaceAll('\n', '')}]`], /one record on each line/],
      [[], /empty/],
    ];
    for (const [file, message] of cases) await expect(target.import(file)).rejects.toThrow(message);
    for (const table of ['sessions', 'events', 'inbox', 'requests'])
      expect(await target.core.store.database.all(`select uid from perdure.${table}`)).toEqual([]);
    await expect(runtime.import(lines)).rejects.toThrow('Line 2: There is already a session "s"');
  });

  test('a fork cannot add to, or change, the log of a parent that has gone its own way', async () => {
    const here = await shop(await newDb());
    const there = await shop(await newDb());
    const parent = await here.story();
    await there.runtime.import(here.runtime.export());
    await parent.send('here');
    await parent.settled();
    await (await parent.fork({ id: 'b' })).settled();
    await expect(there.runtime.import(here.runtime.export(['b']))).rejects.toThrow('another version');
    await there.runtime.session('s').send('there');
    await there.runtime.session('s').settled();
    await expect(there.runtime.import(here.runtime.export(['b']))).rejects.toThrow('another version');
  });

  test("a file that names another tenant's session is refused, wherever it does so", async () => {
    const { runtime, story } = await shop(await newDb());
    await (await (await story()).fork({ id: 'b', at: 1, input: 'hi' })).settled();
    const before = await textOf(runtime.export());
    const { uid, head, seq } = JSON.parse(String(before.split('\n')[1]));
    const replyTo = { uid, turn: 1, key: 'k' };
    const heir = forged({ lineage: [{ uid, seq }], seq, head });
    const files = [
      before,
      heir,
      forged({ uid }),
      forged({ parent: uid }),
      forged({ settings: { inherited: { fork: { effects: 'recorded', source: uid, at: 0 } }, own: {} } }),
      forged({}, [{ type: 'turn.started', data: { turn: 1, input: 'hi', replyTo } }]),
      forged({}, [{ type: 'child.started', data: { key: 'k', uid } }]),
      forged({}, [], [{ record: 'mail', id: 'm', kind: 'message', at: 1, body: { kind: 'message', replyTo } }]),
    ];
    const other = runtime.tenant('other');
    for (const file of files) await expect(other.import(file)).rejects.toThrow(/is taken|must follow its parent/);
    expect(await textOf(runtime.export())).toBe(before);
    // The history that a removed session leaves to its fork is no one else's either.
    await runtime.remove('s');
    await expect(other.import(heir)).rejects.toThrow('is taken');
    expect(await other.import(forged({}))).toEqual({ imported: ['x'] });
  });
});
