// Uses each method of the Node module. The last Broker is never stopped, and must not keep this process alive.
import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { ControlError, startBroker } from './quiesce-broker.mjs';

await assert.rejects(startBroker({ contract: 'landd' }), /did you mean landed/);
await assert.rejects(startBroker({ command: './no-such-program' }), /set QUIESCE/);
await assert.rejects(startBroker({ scope: 'shell' }), /no option scope/);

const broker = await startBroker({ manual: true, set: { release_mount: true }, token: '-dash', trace: 'run.jsonl' });
const declared = readFileSync('quiesce-broker.d.mts', 'utf8').split('interface FakeBroker {')[1].split('\n}')[0];
assert.deepEqual([...declared.matchAll(/^ {2}(\w+)[(:]/gm)].map(([, name]) => name).sort(), Object.keys(broker).sort());

async function post(path, fields, url = broker.url) {
  const body = JSON.stringify({ protocolVersion: 1, requestId: 'r', harnessSessionId: 's', runtimeSessionId: 't', ...fields });
  const headers = { Authorization: `Bearer ${broker.token}` };
  return (await fetch(`${url}/internal/runtime-broker/v1${path}`, { method: 'POST', headers, body })).json();
}
const acquire = (url) => post('/tool-sessions:acquire', { turnKind: 'bootstrap' }, url);
const adopters = async () => (await broker.state({ runtimeSession: 't' })).runtimeSessions[0].adoptedBy;

await broker.openSession('s', { workspaceId: 'w' });
await broker.loseRequest('acquire');
await broker.loseReply('acquire');
await assert.rejects(acquire(), TypeError);
await assert.rejects(acquire(), TypeError);
assert.equal((await acquire(await broker.addBroker('B'))).scope.workspaceId, 'w');
await broker.killBroker('B');
assert.deepEqual(await adopters(), ['A']);

const control = () => post('/tool-sessions/t/control', { operation: { kind: 'manifest' } });
await broker.failWorkerCall('control', { worker: 'reply-lost' });
await broker.nextControlResult({ tools: [] });
assert.equal((await control()).code, 'managed_runtime_unavailable');
assert.deepEqual((await control()).result, { tools: [] });

const payloadJson = '{"toolName":"glob","input":{}}';
const requestDigest = `sha256:${createHash('sha256').update(payloadJson).digest('hex')}`;
const reference = { sessionId: 't', promptId: 't', callId: 'c', argsDigest: requestDigest };
const { executionCallId } = await post('/executions:prepare', { idempotencyKey: 'k', turnId: 't', toolCallId: 'c', requestDigest, reference });
const start = () => post(`/executions/${executionCallId}:start`, { payloadJson });
await assert.rejects(broker.finishTool(executionCallId), (error) => error instanceof ControlError && error.status === 409);
await start();
await broker.nextToolResult({ executionStatus: 'error' });
await broker.finishTool();
assert.equal((await start()).status.result.executionStatus, 'error');

await broker.killWorker('s');
await broker.killOwner();
await broker.letTimePass();
assert.deepEqual([await adopters(), (await broker.state()).bindings[0].workerAlive], [[], false]);
await assert.rejects(broker.assertQuiescent(), /t still holds the lease/);
await broker.reset();
await broker.assertQuiescent();
await broker.stop();
await broker.stop();
await assert.rejects(broker.event({ event: 'reset' }), /is gone/);

await startBroker();
console.log('done');
