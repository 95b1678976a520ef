// The code under test: a small Broker client, and the cancel that a replacement owner sends through it.
import { createHash, randomUUID } from 'node:crypto';

export interface Turn {
  url: string;
  token: string;
  harnessSessionId: string;
  runtimeSessionId: string;
}

async function send(turn: Turn, path: string, body?: object) {
  const { url, token, ...ids } = turn;
  const fields = { requestId: randomUUID(), ...ids };
  const response = await fetch(`${url}/internal/runtime-broker/v1${path}${body ? '' : `?${new URLSearchParams(fields)}`}`, {
    method: body ? 'POST' : 'GET',
    headers: { Authorization: `Bearer ${token}`, 'Content-Type': 'application/json' },
    body: body && JSON.stringify({ protocolVersion: 1, ...fields, ...body }),
  });
  const answer = await response.json();
  if (!response.ok) throw new Error(`${response.status} ${answer.code}`);
  return answer;
}

export const acquire = (turn: Turn) => send(turn, '/tool-sessions:acquire', { turnKind: 'bootstrap' });

export async function prepare(turn: Turn, callId: string, payloadJson: string): Promise<string> {
  const sessionId = turn.runtimeSessionId;
  const digest = `sha256:${createHash('sha256').update(payloadJson).digest('hex')}`;
  const prepared = await send(turn, '/executions:prepare', {
    idempotencyKey: `${sessionId}:${callId}`,
    turnId: sessionId,
    toolCallId: callId,
    requestDigest: digest,
    reference: { sessionId, promptId: sessionId, callId, argsDigest: digest },
  });
  return prepared.executionCallId;
}

/** As it was reported: it takes the Runtime Session for its own, and never acquires it. */
export async function cancelWithoutAcquire(turn: Turn, execution: string) {
  const { status } = await send(turn, `/executions/${execution}`);
  if (status.state !== 'settled') await send(turn, `/executions/${execution}:cancel`, {});
  await send(turn, `/tool-sessions/${turn.runtimeSessionId}:release`, {});
}

export async function cancel(turn: Turn, execution: string) {
  await acquire(turn);
  await cancelWithoutAcquire(turn, execution);
}
