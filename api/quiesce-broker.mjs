// Starts Quiesce's fake Broker for a test, and wraps its control. Needs Node 18 and no package.
//
//   quiesce serve --node-module > quiesce-broker.mjs
//   quiesce serve --node-types > quiesce-broker.d.mts    # its declarations, which also document it
//
//   const broker = await startBroker({ contract: 'latest' });
//   await broker.loseReply('release');
//   await runTurn({ baseUrl: broker.url, token: broker.token });
//   await broker.assertQuiescent();
//   await broker.stop();

import { spawn } from 'node:child_process';
import { createInterface } from 'node:readline';

const VALUES = {
  failure: '--failure',
  scopes: '--scope',
  faults: '--fault',
  properties: '--property',
  model: '--model',
  trace: '--output',
  token: '--token',
  tenantId: '--tenant',
  workspaceId: '--workspace',
};

function argumentsOf({ contract, set = {}, manual = false, ...others }) {
  const valued = Object.entries(others).flatMap(([name, given]) => {
    if (!Object.hasOwn(VALUES, name)) throw new TypeError(`startBroker has no option ${name}`);
    return [given ?? []].flat().map((value) => `${VALUES[name]}=${value}`);
  });
  const rules = Object.entries(set).map(([rule, value]) => `--set=${rule}=${value}`);
  return ['serve', ...(contract ? [contract] : []), ...(manual ? ['--manual'] : []), ...rules, ...valued];
}

export class ControlError extends Error {
  constructor(status, { code, error }) {
    super(error);
    Object.assign(this, { name: 'ControlError', status, code });
  }
}

export async function startBroker({ command = process.env.QUIESCE || 'quiesce', ...options } = {}) {
  const [program, ...before] = [command].flat();
  const child = spawn(program, [...before, ...argumentsOf(options)], { stdio: ['ignore', 'pipe', 'pipe'] });
  let complaints = '';
  child.stderr.setEncoding('utf8').on('data', (text) => (complaints += text));
  const ended = new Promise((resolve) => child.once('close', (status, signal) => resolve(status ?? signal)));
  const failed = (status) => new Error(`quiesce serve ended with ${status}:\n${complaints.trim()}`);
  const about = JSON.parse(
    await new Promise((resolve, reject) => {
      createInterface({ input: child.stdout }).once('line', resolve);
      child.once('error', (cause) => reject(new Error(`cannot run ${program}; set QUIESCE to its path`, { cause })));
      ended.then((status) => reject(failed(status)));
    }),
  );
  // A Broker that nobody stops must not keep the tests from ending. It goes when this process does.
  const handles = [child, child.stdout, child.stderr];
  handles.forEach((handle) => handle.unref());

  async function control(path, body) {
    const response = await fetch(about.control + path, {
      method: body ? 'POST' : 'GET',
      headers: { Authorization: `Bearer ${about.token}`, 'Content-Type': 'application/json' },
      body: body && JSON.stringify(body),
    }).catch((cause) => Promise.reject(new Error(`the fake Broker is gone. ${complaints.trim()}`, { cause })));
    const answer = await response.json();
    if (!response.ok) throw new ControlError(response.status, answer);
    return answer;
  }
  const event = (fields) => control('/events', fields);
  const state = (rows = {}) => control(`/state?${new URLSearchParams(rows)}`);
  const happen = async (name, fields) => void (await event({ event: name, ...fields }));

  return {
    ...about,
    event,
    state,
    reset: (fields) => happen('reset', fields),
    openSession: (session, fields) => happen('session-opens', { session, ...fields }),
    addBroker: async (broker) => (await event({ event: 'broker-starts', broker })).url,
    killBroker: (broker) => happen('broker-dies', { broker }),
    killOwner: (broker) => happen('owner-dies', { broker }),
    killWorker: (session) => happen('worker-dies', { session }),
    finishTool: (execution, fields) => happen('worker-finishes', { execution, ...fields }),
    nextToolResult: (result) => happen('tool-result', { result }),
    nextControlResult: (result) => happen('control-result', { result }),
    loseRequest: (route, when) => happen('lost-request', { route, ...when }),
    loseReply: (route, when) => happen('lost-reply', { route, ...when }),
    failWorkerCall: (route, when) => happen('worker-call', { route, ...when }),
    letTimePass: () => happen('time-passes'),

    async assertQuiescent() {
      const { broken, lease, unmet, unanswered } = await state();
      const held = unmet.length ? lease : [];
      const wrong = [
        ...broken.map(({ by, property, meaning }) => `${by} broke ${property}: ${meaning}`),
        ...held.map(({ runtimeSessionId }) => `${runtimeSessionId} still holds the lease: lease-returns is unmet`),
        ...unanswered.map(({ by, error }) => `${by}: ${error}`),
      ];
      if (wrong.length) throw new Error(wrong.join('\n'));
    },

    async stop() {
      handles.forEach((handle) => handle.destroyed || handle.ref());
      child.kill();
      const status = await ended;
      if (status !== 0 && status !== 1) throw failed(status);
    },
  };
}
