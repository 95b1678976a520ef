// Adds to a Quiesce trace what no proxy can see: crashes, restarts, cancels, operator commands and database rows.
// Needs Node 18 and no package. Get a copy with `quiesce record --node-module > quiesce-trace.mjs`.
//
//   const trace = openTrace('run.jsonl', { durable: true });
//   trace.crash('owner', 'A');
//   trace.restart('owner', 'B');
//   trace.lease({ holderKey: null, runtimeSessionId: null }, { waited: true });
//
// Each call appends one line at once, so the file may be shared with `quiesce record`, and there is nothing to close.

import { appendFileSync, existsSync, mkdirSync, openSync, closeSync, readSync } from 'node:fs';
import { dirname } from 'node:path';

const FORMAT = 'quiesce-trace';
const VERSION = 1;
const PROCESSES = ['owner', 'service', 'harness', 'broker', 'coordinator'];
const OUTCOMES = ['completed', 'failed', 'cancelled', 'blocked', 'refused', 'none'];

// The recorder stamps fractions of a millisecond. Waiting for the next whole one keeps this event between the calls
// that came before it and those that come after.
const now = () => {
  const first = Date.now();
  let next = first;
  while (next === first) next = Date.now();
  return next;
};

function oneOf(what, value, allowed) {
  if (!allowed.includes(value)) throw new TypeError(`${what} must be one of ${allowed.join(', ')}, not ${value}`);
  return value;
}

/** Facts are single values. SQL's NULL is `null`; a fact that is `undefined` was not seen. */
function flat(facts) {
  const seen = Object.entries(facts).filter(([, value]) => value !== undefined);
  return Object.fromEntries(
    seen.map(([name, value]) => {
      if (value === null || typeof value === 'boolean') return [name, value];
      if (['string', 'number', 'bigint'].includes(typeof value)) return [name, String(value)];
      throw new TypeError(`the fact ${name} must be a string, number, boolean or null`);
    }),
  );
}

function holdsSomethingElse(file) {
  if (!existsSync(file)) return false;
  const descriptor = openSync(file, 'r');
  try {
    const head = Buffer.alloc(4096);
    const size = readSync(descriptor, head);
    return size > 0 && !head.toString('utf8', 0, size).split('\n')[0].includes(`"${FORMAT}"`);
  } finally {
    closeSync(descriptor);
  }
}

/**
 * Starts or continues the trace in `file`.
 * @param {string} file
 * @param {{run?: string, label?: string, durable?: boolean, trusted?: boolean, midHistory?: boolean}} [options]
 *   `run` joins this file to others with the same name; `label` is only shown; `durable` and `trusted` say how the
 *   service was configured; `midHistory` says that Turns ran before the trace began.
 */
export function openTrace(file, { run, label, durable, trusted, midHistory } = {}) {
  if (holdsSomethingElse(file)) throw new Error(`${file} exists and is not a Quiesce trace`);
  mkdirSync(dirname(file), { recursive: true });
  const write = (record) => appendFileSync(file, `${JSON.stringify(record)}\n`);
  const mark = (kind, subject, facts = {}, owner) =>
    write({ type: 'mark', at: now(), kind, subject, facts: flat(facts), owner });
  /** Pass `waited` if the system had time to come to rest before the state was read. */
  const sample = (kind, facts, { waited } = {}) => write({ type: 'sample', at: now(), kind, facts: flat(facts), waited });

  write({
    type: 'header',
    format: FORMAT,
    version: VERSION,
    clock: 'epoch',
    run,
    midHistory,
    settings: { durable, trusted },
    display: { label },
  });

  return {
    /** A process died. `owner` is all three at once; `service` is the coordinator with its Broker. */
    crash: (subject, owner) => mark('crash', oneOf('subject', subject, PROCESSES), {}, owner),
    /** Call this just before the new process starts. */
    restart: (subject, owner) => mark('restart', oneOf('subject', subject, PROCESSES), {}, owner),
    reboot: () => mark('reboot', 'host'),
    /** `writer` is a detached descendant of a Shell call; `operator` is the maintenance command. */
    kill: (subject, facts) => mark('kill', oneOf('subject', subject, ['worker', 'writer', 'operator']), facts),
    /** A user's cancel was accepted: `{ sessionId }`. */
    cancel: (facts = {}) => mark('cancel', 'turn', { via: 'public', accepted: true, ...facts }),

    sample,
    /** The Workspace lease: `{ holderKey, runtimeSessionId, workspace }`, with nulls when it is free. */
    lease: (facts, options) => sample('lease', facts, options),
    writerAlive: (alive, facts = {}) => sample('writer', { ...facts, alive }),
    workerAlive: (alive, facts = {}) => sample('worker', { ...facts, alive }),
    /** Says which Workspace a Session works in. Call it before the Session's first Turn. */
    placement: (sessionId, workspace) => sample('placement', { sessionId, workspace }),

    /** How a Turn stood at the end of a wait. Pass `whole` if no recorder saw any of its calls. */
    turn: (outcome, facts = {}, { start, whole = false } = {}) =>
      write({ type: 'turn', start, end: now(), outcome: oneOf('outcome', outcome, OUTCOMES), facts: flat(facts), whole }),

    /**
     * Call this as an operator's command starts, and the function that it returns when the command ends:
     * `done(true, { recoveryId })`, `done(false, { refusal })`, or `done(null)` if it was killed.
     */
    command(verb, known = {}) {
      oneOf('verb', verb, ['inspect', 'prepare', 'complete']);
      const start = now();
      return (succeeded, facts = {}) =>
        write({ type: 'command', start, end: now(), verb, succeeded, facts: flat({ ...known, ...facts }) });
    },
  };
}
