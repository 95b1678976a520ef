// An in-memory Broker for one Workspace, as the contract `landed` has it. Each Session has one Turn.
const OK = { status: 200 };
const refuse = (status, code) => ({ status, code });
const UNKNOWN = refuse(409, 'runtime_broker_execution_unknown');
const WORKER_DEAD = refuse(503, 'runtime_provision_failed');
const WORKER_SILENT = refuse(503, 'managed_runtime_unavailable');
const NO_GRANT = refuse(409, 'workspace_unavailable');
const ENDED = ['settled', 'abandoned'];
const SENT = ['executing', 'cancel_requested'];

export class Broker {
  // Durable rows. They survive a Broker process. What one remembers is in their `attested` and `adopted`.
  lease = null;
  bindings = {};
  runtimes = {};
  executions = {};
  revoked = new Set();

  warm({ session, broker = 'A', workerFails }) {
    if (this.revoked.has(session)) return NO_GRANT;
    const fenced = Object.values(this.bindings).some(({ state }) => ['LOST', 'OPERATOR_RECOVERY'].includes(state));
    if (!this.bindings[session] && fenced) return refuse(409, 'runtime_placement_recovery_required');
    const binding = (this.bindings[session] ??= newBinding());
    if (binding.state === 'OPERATOR_RECOVERY') return refuse(503, 'runtime_binding_unavailable');
    if (binding.state === 'PROVISIONING' && binding.claimed && binding.provisioner !== broker) {
      return refuse(503, 'runtime_provisioning_in_progress');
    }
    if (['PROVISIONING', 'RECOVERY_BLOCKED'].includes(binding.state)) {
      const blocked = workerFails || !binding.alive;
      Object.assign(binding, { state: blocked ? 'RECOVERY_BLOCKED' : 'READY', claimed: false, provisioner: null });
      if (blocked) return refuse(409, 'runtime_broker_recovery_blocked');
    }
    if (binding.state === 'READY') {
      if (binding.rebooted) return refuse(503, 'runtime_broker_reconcile_timeout');
      if (binding.alive && workerFails) return WORKER_SILENT;
      if (binding.alive) return binding.attested.add(broker) && OK;
      binding.state = 'LOST';
      if (binding.attested.has(broker)) return WORKER_DEAD;
    }
    binding.evidence ||= !binding.rebooted;
    if (binding.evidence) this.#abandon(binding);
    return refuse(503, 'runtime_broker_runtime_lost');
  }

  acquire({ session, broker = 'A', workerFails, worker }) {
    if (this.#isAdopted(session, broker) && !this.revoked.has(session)) return this.#refusal(session, broker) ?? OK;
    const warmed = this.warm({ session, broker });
    if (warmed !== OK) return warmed;
    const binding = this.bindings[session];
    const runtime = (this.runtimes[session] ??= { state: 'ACQUIRING', binding, adopted: new Set() });
    if (runtime.binding !== binding) return refuse(409, 'runtime_session_conflict');
    if (runtime.state.startsWith('RELEAS')) return refuse(409, 'runtime_session_not_acquirable');
    if ((this.lease ??= session) !== session) return refuse(409, 'workspace_busy');
    if (workerFails && runtime.state === 'ACQUIRING') {
      return worker === 'reply-lost' ? WORKER_SILENT : refuse(503, 'runtime_session_acquire_failed');
    }
    for (const call of this.#active(session)) if (call.tool === 'done') store(call, 'settled');
    runtime.state = 'READY';
    runtime.adopted.add(broker);
    return OK;
  }

  control({ session, broker = 'A', workerFails, worker }) {
    const refusal = this.#refusal(session, broker) ?? (findsWorkerDead(this.runtimes[session]) && WORKER_DEAD);
    if (refusal || this.revoked.has(session)) return refusal || NO_GRANT;
    if (!workerFails) return OK;
    return worker === 'reply-lost' ? WORKER_SILENT : refuse(409, 'managed_runtime_provider_operation_failed');
  }

  prepare({ session, broker = 'A', execution = 'e1', tool }) {
    const known = this.executions[execution];
    if (known && ENDED.includes(known.state)) return row(known);
    const refusal = this.#refusal(session, broker);
    if (refusal) return refusal;
    const { binding } = this.runtimes[session];
    return row((this.executions[execution] ??= { session, binding, state: 'prepared', shell: tool === 'shell' }));
  }

  start({ session, broker = 'A', execution = 'e1', workerFails, worker }) {
    const refusal = this.#refusal(session, broker);
    if (refusal) return refusal;
    const call = this.executions[execution];
    if (!isUnsentAndIdle(call, broker)) return observe(fence(call, broker));
    Object.assign(call, { state: 'executing', claimed: true, claimant: broker, dispatcher: broker });
    if (findsWorkerDead(call)) return row(store(call, 'unknown'));
    if (call.cancelled || this.revoked.has(session)) return row(store(call, 'settled'));
    call.tool = worker === 'request-held' ? 'on its way' : !workerFails || worker === 'reply-lost' ? 'running' : null;
    if (workerFails) store(call, 'unknown');
    return { status: 200, state: 'executing' };
  }

  status({ session, broker = 'A', execution = 'e1', reconcile, workerFails }) {
    const call = this.executions[execution];
    if (ENDED.includes(call.state)) return row(call);
    return this.#refusal(session, broker) ?? observe(call, reconcile, workerFails);
  }

  stop({ session, broker = 'A', execution = 'e1', workerFails, worker }) {
    const call = this.executions[execution];
    if (ENDED.includes(call.state)) return row(call);
    const refusal = this.#refusal(session, broker);
    if (refusal) return refusal;
    call.cancelled = true;
    if (isUnsentAndIdle(call, broker)) store(call, 'settled');
    if (['settled', 'dispatching'].includes(call.state)) return row(call);
    const tellsWorker = call.claimed || call.dispatcher === broker || (call.shell && call.state === 'unknown');
    if (SENT.includes(call.state)) call.state = 'cancel_requested';
    fence(call, broker);
    if (!tellsWorker) return observe(call);
    if (findsWorkerDead(call)) return WORKER_DEAD;
    call.told ||= !workerFails || worker === 'reply-lost';
    if (workerFails) return WORKER_SILENT;
    if (SENT.includes(call.state) && call.tool === 'done') {
      if (call.claimant === broker) store(call, 'settled');
      else if (!call.claimed) call.state = 'unknown';
    }
    return observe(call);
  }

  acknowledge({ session, broker = 'A', execution = 'e1' }) {
    const refusal = this.#refusal(session, broker);
    if (refusal) return refusal;
    const call = this.executions[execution];
    if (!call.shell || call.state !== 'settled') return refuse(409, 'runtime_execution_conflict');
    return findsWorkerDead(call) ? WORKER_DEAD : OK;
  }

  release({ session, broker = 'A', workerFails, worker }) {
    const runtime = this.runtimes[session];
    if (!runtime) return refuse(404, 'runtime_session_not_found');
    if (runtime.state !== 'RELEASED') {
      const closed = !this.mayRelease(session, broker) || runtime.binding.state !== 'READY' || findsWorkerDead(runtime);
      if (closed) return refuse(503, 'runtime_reconciliation_required');
      if (this.#active(session).length) return refuse(409, 'runtime_session_busy');
      runtime.state = 'RELEASING';
      const failures = { declines: NO_GRANT, 'reply-lost': WORKER_SILENT };
      if (workerFails) return failures[worker] ?? refuse(503, 'runtime_session_release_failed');
      this.#free(session);
    }
    runtime.adopted.delete(broker);
    return OK;
  }

  mayRelease(session, broker) {
    return this.#isAdopted(session, broker);
  }

  happen(event, { session = 'a', broker = 'A', execution = 'e1' } = {}) {
    const binding = this.bindings[session];
    const call = this.executions[execution];
    switch (event) {
      case 'broker-replaced':
        return this.#forget(broker);
      case 'host-reboots':
        ['A', 'B'].forEach((each) => this.#forget(each));
        return Object.values(this.bindings).forEach((each) => this.#killWorker(Object.assign(each, { rebooted: true })));
      case 'worker-dies':
        return this.#killWorker(binding);
      case 'tool-finishes-with-reply-held':
        return (call.tool = 'done');
      case 'tool-finishes':
      case 'tool-finishes-with-open-pipe':
        call.tool = 'done';
      // falls through
      case 'reply-delivered':
        return call.dispatcher && store(call, call.claimed ? 'settled' : 'unknown');
      case 'reply-lost':
        return store(call, 'unknown');
      case 'result-write-fails':
        return (call.dispatcher = null);
      case 'claim-taken':
        return Object.assign(call, { state: 'dispatching', claimed: true, claimant: broker });
      case 'claim-expires':
        return Object.assign(call, { claimed: false, claimant: null });
      case 'warm-hangs':
        return (this.bindings[session] = { ...newBinding(), claimed: true, provisioner: broker });
      case 'provisioning-ends':
        return this.#endProvisioning(binding);
      case 'operation-claim-expires':
        return (binding.claimed = false);
      case 'grant-revoked':
        return this.revoked.add(session);
      case 'operator-prepares':
        return binding.state === 'READY' && (binding.state = 'OPERATOR_RECOVERY');
      case 'operator-completes':
        this.#abandon(binding);
        delete this.bindings[session];
        return this.#free(session);
      default:
        throw new RangeError(`unknown event ${event}`);
    }
  }

  #isAdopted(session, broker) {
    return this.runtimes[session]?.adopted.has(broker) ?? false;
  }

  #refusal(session, broker) {
    if (!this.#isAdopted(session, broker)) return refuse(404, 'runtime_session_not_found');
    if (this.runtimes[session].binding.state !== 'READY') return refuse(409, 'runtime_admission_closed');
    return this.runtimes[session].state === 'READY' ? null : refuse(409, 'runtime_session_not_ready');
  }

  #active(session) {
    return Object.values(this.executions).filter((call) => call.session === session && !ENDED.includes(call.state));
  }

  #on(binding) {
    return Object.values(this.executions).filter((call) => call.binding === binding);
  }

  #abandon(binding) {
    for (const call of this.#on(binding)) if (!ENDED.includes(call.state)) store(call, 'abandoned');
  }

  #endProvisioning(binding) {
    if (binding.alive) binding.attested.add(binding.provisioner);
    Object.assign(binding, { state: binding.alive ? 'READY' : 'RECOVERY_BLOCKED', claimed: false, provisioner: null });
  }

  #killWorker(binding) {
    binding.alive = false;
    for (const call of this.#on(binding)) {
      call.tool = null;
      if (call.dispatcher) store(call, 'unknown');
    }
  }

  // Its claims stay live until they expire.
  #forget(broker) {
    for (const runtime of Object.values(this.runtimes)) runtime.adopted.delete(broker);
    for (const binding of Object.values(this.bindings)) {
      binding.attested.delete(broker);
      if (binding.provisioner === broker) binding.provisioner = null;
    }
    for (const call of Object.values(this.executions)) {
      if (call.claimant === broker) call.claimant = null;
      if (call.dispatcher === broker) call.dispatcher = null;
    }
  }

  #free(session) {
    if (this.lease === session) this.lease = null;
    this.runtimes[session].state = 'RELEASED';
  }
}

const newBinding = () => ({ state: 'PROVISIONING', alive: true, attested: new Set() });
const store = (call, state) => Object.assign(call, { state, claimed: false, claimant: null, dispatcher: null });
const isUnsentAndIdle = ({ state, claimed, claimant }, broker) =>
  state === 'prepared' || (state === 'dispatching' && (!claimed || claimant === broker));

function findsWorkerDead({ binding }) {
  if (!binding.alive) binding.state = 'LOST';
  return !binding.alive;
}

function row({ state }) {
  if (state === 'abandoned') return { ...UNKNOWN, terminal: true };
  return state === 'unknown' ? UNKNOWN : { status: 200, state: state === 'dispatching' ? 'executing' : state };
}

// A call that was sent under a claim that has expired is never sent again.
function fence(call, broker) {
  if (SENT.includes(call.state) && !call.claimed && call.dispatcher !== broker) call.state = 'unknown';
  return call;
}

// The worker is asked about an UNKNOWN call if it is a Shell call, or on request.
function observe(call, reconcile, workerFails) {
  if (call.state !== 'unknown' || !(call.shell || reconcile)) return row(call);
  if (findsWorkerDead(call)) return refuse(409, 'runtime_execution_evidence_unavailable');
  if (workerFails) return WORKER_SILENT;
  if (call.tool === 'running') return { status: 200, state: call.told ? 'cancel_requested' : 'executing' };
  return row(call.tool === 'done' ? store(call, 'settled') : call);
}
