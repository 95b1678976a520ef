// An in-memory Broker for one Workspace, as the contract `landed` has it. Each Session has one Turn and one tool call.
const OK = { status: 200 };
const refuse = (status, code) => ({ status, code });
const UNKNOWN = refuse(409, 'runtime_broker_execution_unknown');
const WORKER_DEAD = refuse(503, 'runtime_provision_failed');
const WORKER_SILENT = refuse(503, 'managed_runtime_unavailable');
const ENDED = ['settled', 'abandoned'];
const SENT = ['executing', 'cancel_requested'];

export class Broker {
  // Durable rows. They survive the Broker.
  lease = null;
  bindings = {};
  runtimes = {};
  execution = null;
  // This process's memory: the workers that it has reached, and the Runtime Sessions that it has acquired.
  attested = new Set();
  adopted = new Set();

  warm({ session, workerFails }) {
    const fenced = Object.values(this.bindings).some(({ state }) => ['LOST', 'OPERATOR_RECOVERY'].includes(state));
    if (!this.bindings[session] && fenced) return refuse(409, 'runtime_placement_recovery_required');
    const binding = (this.bindings[session] ??= { state: 'RECOVERY_BLOCKED', alive: true });
    if (binding.state === 'OPERATOR_RECOVERY') return refuse(503, 'runtime_binding_unavailable');
    if (binding.state === 'RECOVERY_BLOCKED') {
      if (workerFails || !binding.alive) return refuse(409, 'runtime_broker_recovery_blocked');
      binding.state = 'READY';
    }
    if (binding.state === 'READY') {
      if (binding.rebooted) return refuse(503, 'runtime_broker_reconcile_timeout');
      if (binding.alive && workerFails) return WORKER_SILENT;
      if (binding.alive) return this.attested.add(binding) && OK;
      binding.state = 'LOST';
      if (this.attested.has(binding)) return WORKER_DEAD;
    }
    binding.evidence ||= !binding.rebooted;
    if (binding.evidence && this.#isActive()) this.execution.state = 'abandoned';
    return refuse(503, 'runtime_broker_runtime_lost');
  }

  acquire({ session, workerFails }) {
    if (this.adopted.has(session)) return this.#refusal(session) ?? OK;
    const warmed = this.warm({ session });
    if (warmed !== OK) return warmed;
    const runtime = (this.runtimes[session] ??= { state: 'ACQUIRING', binding: this.bindings[session] });
    if (runtime.binding !== this.bindings[session]) return refuse(409, 'runtime_session_conflict');
    if (runtime.state.startsWith('RELEAS')) return refuse(409, 'runtime_session_not_acquirable');
    if ((this.lease ??= session) !== session) return refuse(409, 'workspace_busy');
    if (workerFails) return refuse(503, 'runtime_session_acquire_failed');
    if (this.execution?.done && this.#isActive()) this.#store('settled');
    runtime.state = 'READY';
    this.adopted.add(session);
    return OK;
  }

  control({ session, workerFails }) {
    const refusal = this.#refusal(session) ?? (this.#findsWorkerDead() && WORKER_DEAD);
    return refusal || (workerFails ? refuse(409, 'managed_runtime_provider_operation_failed') : OK);
  }

  prepare({ session, tool }) {
    if (this.execution && !this.#isActive()) return this.#row();
    const refusal = this.#refusal(session);
    if (refusal) return refusal;
    this.execution ??= { state: 'prepared', shell: tool === 'shell' };
    return this.#row();
  }

  start({ session }) {
    const refusal = this.#refusal(session);
    if (refusal) return refusal;
    const { execution } = this;
    if (execution.state === 'prepared') {
      Object.assign(execution, { state: 'executing', claimed: true, awaited: true });
      if (this.#findsWorkerDead()) this.#store('unknown');
      return this.#row();
    }
    this.#fence();
    return this.#observe();
  }

  status({ session, reconcile }) {
    return this.#isActive() ? (this.#refusal(session) ?? this.#observe(reconcile)) : this.#row();
  }

  stop({ session, workerFails }) {
    const { execution } = this;
    if (!this.#isActive()) return this.#row();
    const refusal = this.#refusal(session);
    if (refusal) return refusal;
    const tellsWorker = execution.claimed || (execution.shell && execution.state === 'unknown');
    if (execution.state === 'prepared') execution.state = 'settled';
    if (SENT.includes(execution.state)) execution.state = 'cancel_requested';
    this.#fence();
    if (tellsWorker && this.#findsWorkerDead()) return WORKER_DEAD;
    if (tellsWorker && workerFails) return WORKER_SILENT;
    execution.told ||= tellsWorker;
    return this.#observe();
  }

  acknowledge({ session }) {
    const refusal = this.#refusal(session);
    if (refusal) return refusal;
    if (!this.execution.shell || this.execution.state !== 'settled') return refuse(409, 'runtime_execution_conflict');
    return this.#findsWorkerDead() ? WORKER_DEAD : OK;
  }

  release({ session, workerFails }) {
    const runtime = this.runtimes[session];
    if (!runtime) return refuse(404, 'runtime_session_not_found');
    if (runtime.state !== 'RELEASED') {
      const closed = !this.mayRelease(session) || runtime.binding.state !== 'READY' || this.#findsWorkerDead();
      if (closed) return refuse(503, 'runtime_reconciliation_required');
      if (this.#isActive()) return refuse(409, 'runtime_session_busy');
      runtime.state = 'RELEASING';
      if (workerFails) return refuse(503, 'runtime_session_release_failed');
      this.#free(session);
    }
    this.adopted.delete(session);
    return OK;
  }

  mayRelease(session) {
    return this.adopted.has(session);
  }

  happen(event) {
    const binding = this.bindings.a;
    const execution = this.execution ?? {};
    switch (event) {
      case 'host-reboots':
        this.happen('broker-replaced');
        if (binding) binding.rebooted = true;
        return binding && this.happen('worker-dies');
      case 'broker-replaced':
        execution.awaited = false;
        this.attested.clear();
        return this.adopted.clear();
      case 'dead-claim-expires':
        return (execution.claimed = false);
      case 'tool-finishes':
      case 'tool-finishes-with-open-pipe':
        execution.done = true;
        return execution.awaited && this.#store('settled');
      case 'worker-dies':
        binding.alive = execution.done = false;
        return execution.awaited && this.#store('unknown');
      case 'operator-prepares':
        if (binding.state === 'READY') binding.state = 'OPERATOR_RECOVERY';
        return;
      case 'operator-completes':
        delete this.bindings.a;
        return this.#free('a');
      default:
        throw new Error(`unknown event ${event}`);
    }
  }

  #refusal(session) {
    if (!this.adopted.has(session)) return refuse(404, 'runtime_session_not_found');
    if (this.runtimes[session].binding.state !== 'READY') return refuse(409, 'runtime_admission_closed');
    return this.runtimes[session].state === 'READY' ? null : refuse(409, 'runtime_session_not_ready');
  }

  #findsWorkerDead() {
    if (!this.bindings.a.alive) this.bindings.a.state = 'LOST';
    return !this.bindings.a.alive;
  }

  #isActive() {
    return this.execution !== null && !ENDED.includes(this.execution.state);
  }

  #row() {
    const { state } = this.execution;
    if (state === 'abandoned') return { ...UNKNOWN, terminal: true };
    return state === 'unknown' ? UNKNOWN : { status: 200, state };
  }

  // The worker is asked about an UNKNOWN call if it is a Shell call, or on request.
  #observe(reconcile) {
    const { state, shell, done, told } = this.execution;
    if (state !== 'unknown' || !(shell || reconcile)) return this.#row();
    if (this.#findsWorkerDead()) return refuse(409, 'runtime_execution_evidence_unavailable');
    if (!done) return { status: 200, state: told ? 'cancel_requested' : 'executing' };
    this.#store('settled');
    return this.#row();
  }

  // A call that was sent under a claim that has expired is never sent again.
  #fence() {
    if (SENT.includes(this.execution.state) && !this.execution.claimed) this.#store('unknown');
  }

  #store(state) {
    Object.assign(this.execution, { state, claimed: false, awaited: false });
  }

  #free(session) {
    if (this.lease === session) this.lease = null;
    this.runtimes[session].state = 'RELEASED';
  }
}
