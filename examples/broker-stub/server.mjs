// Serves a stub over HTTP, for `quiesce fixtures --against`, and prints its URL. It checks no token.
// With CONTROL=no it has no control, and a tool ends by itself.
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';

const { Broker } = await import(`./${process.env.STUB ?? 'faithful'}.mjs`);
const HAS_CONTROL = process.env.CONTROL !== 'no';
const TOOL_MS = 30;
const ROUTE = /^\/internal\/runtime-broker\/v1\/[a-z-]+(?:\/([^/:]+))?(?:[:/]([a-z]+))?$/;
const SCOPE = { tenantId: 'tenant', workspaceId: 'workspace', workspaceGeneration: '1', capabilityDigest: 'sha256:0' };
const CONFIRMED = { acquire: 'acquired', acknowledge: 'acknowledged', release: 'released' };

let stub = new Broker();
let fault = null;
const turns = new Map();
const urls = {};

function call(broker, [, id, verb = 'status'], fields) {
  const { harnessSessionId: session, runtimeSessionId, reference } = fields;
  const name = verb === 'cancel' ? 'stop' : verb;
  const execution = fields.idempotencyKey ?? decodeURIComponent(id);
  const worker = fault?.route === name ? fault.worker : undefined;
  if (worker) fault = null;
  if (runtimeSessionId) turns.set(session, runtimeSessionId);
  const options = { tool: reference?.runtimeProtocol ? 'shell' : 'file', reconcile: fields.reconcile === 'true' };
  const workerFails = Boolean(worker) && worker !== 'request-held';
  const { status, code, state, terminal } = stub[name]({ session, broker, execution, worker, workerFails, ...options });
  if (code) return [status, { error: code, code, retryable: status === 503, details: terminal && { terminal } }];
  if (name === 'start' && !HAS_CONTROL) setTimeout(() => stub.happen('tool-finishes', { execution }), TOOL_MS);
  const body = { protocolVersion: 1, harnessSessionId: session, runtimeSessionId, scope: SCOPE };
  if (name in CONFIRMED) body[CONFIRMED[name]] = true;
  if (name === 'control') body.result = { ownerSessionId: session, snapshots: [], files: {} };
  if (state || name === 'acknowledge') body.executionCallId = execution;
  if (state) body.status = { state, result: { executionStatus: 'success', responseParts: [] } };
  return [200, body];
}

async function happen({ event, ...about }) {
  if (event === 'reset') [stub, fault] = [new Broker(), null];
  else if (event === 'broker-starts') return { url: (urls[about.broker] ??= await listen(about.broker)) };
  else if (event === 'worker-call') fault = about;
  else if (event === 'broker-dies') stub.happen('broker-replaced', about);
  else if (event !== 'worker-finishes') stub.happen(event, about);
  else stub.happen(about.reply === 'held' ? 'tool-finishes-with-reply-held' : 'tool-finishes', about);
  return { manual: true };
}

async function answer(broker, request) {
  const { pathname, searchParams } = new URL(request.url, 'http://localhost');
  const fields = request.method === 'GET' ? Object.fromEntries(searchParams) : await json(request);
  if (HAS_CONTROL && pathname === '/quiesce/events') return [200, await happen(fields)];
  if (HAS_CONTROL && pathname === '/quiesce/state') {
    return [200, { lease: stub.lease ? [{ runtimeSessionId: turns.get(stub.lease) }] : [] }];
  }
  const route = ROUTE.exec(pathname);
  return route ? call(broker, route, fields) : [404, { code: 'runtime_broker_route_not_found' }];
}

function listen(broker) {
  const server = createServer(async (request, response) => {
    const [status, body] = await answer(broker, request).catch((error) => [400, { error: error.message }]);
    response.writeHead(status, { 'Content-Type': 'application/json' }).end(JSON.stringify(body));
  });
  return new Promise((resolve) => server.listen(0, '127.0.0.1', () => resolve(`http://127.0.0.1:${server.address().port}`)));
}

console.log(await listen('A'));
