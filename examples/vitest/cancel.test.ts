import { afterAll, beforeAll, beforeEach, describe, expect, onTestFinished, test } from 'vitest';
import { acquire, cancel, cancelWithoutAcquire, prepare } from './client.js';
import { startNaiveStub } from './naive-stub.js';
import { startBroker, type FakeBroker } from './quiesce-broker.mjs';

/** A Turn whose owner died with a call prepared. */
async function parkedTurn({ url, token, killOwner }: Pick<FakeBroker, 'url' | 'token' | 'killOwner'>) {
  const turn = { url, token, harnessSessionId: 'session-1', runtimeSessionId: 'turn-1' };
  await acquire(turn);
  const execution = await prepare(turn, 'call-1', JSON.stringify({ toolName: 'glob', input: { pattern: '*' } }));
  await killOwner();
  return [turn, execution] as const;
}

describe('against a naive stub', () => {
  test.each([cancelWithoutAcquire, cancel])('%o passes', async (client) => {
    const stub = await startNaiveStub();
    onTestFinished(stub.stop);
    await expect(client(...(await parkedTurn(stub)))).resolves.toBeUndefined();
  });
});

describe('against the fake Broker', () => {
  let broker: FakeBroker;
  beforeAll(async () => void (broker = await startBroker({ contract: 'landed' })), 30_000);
  beforeEach(() => broker.reset());
  afterAll(() => broker.stop());

  test('a cancel that skips acquire gets the reported 404, and keeps the lease', async () => {
    await expect(cancelWithoutAcquire(...(await parkedTurn(broker)))).rejects.toThrow('404 runtime_session_not_found');
    await expect(broker.assertQuiescent()).rejects.toThrow('turn-1 still holds the lease');
  });

  test('the fixed cancel settles the call, runs nothing, and lets go', async () => {
    await cancel(...(await parkedTurn(broker)));
    await broker.assertQuiescent();
    expect(await broker.state()).toMatchObject({ executions: [{ state: 'SETTLED' }], worker: { executes: 0 } });
  });

  test('it can be tried again after a lost release', async () => {
    const parked = await parkedTurn(broker);
    await broker.loseRequest('release');
    await expect(cancel(...parked)).rejects.toThrow('fetch failed');
    await cancel(...parked);
    await broker.assertQuiescent();
  });
});

test('the wedge that `quiesce check` found stays fixed', { timeout: 60_000 }, async () => {
  const broker = await startBroker({ contract: 'reported', scopes: ['parked-cancel'], failure: 'cancel-settles/fmzvcn' });
  onTestFinished(broker.stop);
  const [{ harnessSessionId, runtimeSessionId, executionCallId }] = (await broker.state()).executions;
  const turn = { url: broker.url, token: broker.token, harnessSessionId, runtimeSessionId };
  await expect(cancelWithoutAcquire(turn, executionCallId)).rejects.toThrow('404 runtime_session_not_found');
  await cancel(turn, executionCallId);
  await broker.assertQuiescent();
});
