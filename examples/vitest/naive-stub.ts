// A stub as tests often have it: each route has one answer, whatever came before.
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';

const ANSWER = { acquired: true, released: true, executionCallId: 'execution-1', status: { state: 'prepared' } };

export async function startNaiveStub() {
  const server = createServer((_, response) => response.end(JSON.stringify(ANSWER)));
  await new Promise<void>((resolve) => server.listen(0, '127.0.0.1', resolve));
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    token: 'any',
    killOwner: async () => {},
    stop: async () => void server.close().closeAllConnections(),
  };
}
