// An in-memory Broker for one Workspace, as the contract `landed` has it. Each Session has one Turn and one tool call.
const OK = { status: 200 };
const refuse = (status, code) => ({ status, code });
const UNKNOWN = refuse(409, 'runtime_broker_execution_unknown');
const ENDED = ['settled', 'abandoned'];
const SENT = ['executing', 'cancel_requested'];

export class Broker {
  // Durable rows. They survive the Broker.
  lease = null;
  bindings = {};
  runtimes = {};
  execution = null;
  // This process's memory: the Runtime Sessions that it has acquired.
  adopted = new Set();

  warm({ session }) {
    const binding = this.bindings[session];
    if (!binding) {
      const fenced = Object.values(this.bindings).some((other) => other.state !== 'READY');
      if (fenced) return refuse(409, 'runtime_placement_recovery_required');
      this.bindings[session] = { state: 'READY', alive: true, rebooted: false };
      return OK;
    }
    if (binding.state === 'OPERATOR_RECOVERY') return refuse(409, 'runtime_broker_recovery_blocked');
    if (binding.state === 'READY' && binding.rebooted) return refuse(503, 'runtime_broker_reconcile_timeout');
    if (binding.state === 'READY' && binding.alive) return OK;
    binding.state = 'LOST';
    this.#abandon();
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
    if (session === 'a') this.#askWorker();
    runtime.state = 'READY';
    this.adopted.add(session);
    return OK;
  }

  control({ session }) {
    return this.#refusal(session) ?? OK;
  }

  prepare({ session }) {
    const refusal = this.#refusal(session);
    if (refusal) return refusal;
    this.execution ??= { state: 'prepared', claimed: false, done: false };
    return { status: 200, state: 'prepared' };
  }

  start({ session }) {
    const refusal = this.#refusal(session);
    if (refusal) return refusal;
    const { execution } = this;
    if (execution.state === 'prepared') Object.assign(execution, { state: 'executing', claimed: true });
    else if (SENT.includes(execution.state) && !execution.claimed) execution.state = 'unknown';
    const answer = this.#executionState();
    if (!this.bindings.a.alive) this.#store('unknown');
    return answer;
  }

  status({ session, reconcile }) {
    if (ENDED.includes(this.execution.state)) return this.#executionState();
    const refusal = this.#refusal(session);
    if (refusal) return refusal;
    if (reconcile && this.execution.state === 'unknown') {
      if (!this.bindings.a.alive) {
        this.bindings.a.state = 'LOST';
        return refuse(409, 'runtime_execution_evidence_unavailable');
      }
      this.#askWorker();
    }
    return this.#executionState();
  }

  stop({ session }) {
    const { execution } = this;
    if (ENDED.includes(execution.state)) return this.#executionState();
    const refusal = this.#refusal(session);
    if (refusal) return refusal;
    if (execution.state === 'prepared') execution.state = 'settled';
    else execution.state = execution.claimed ? 'cancel_requested' : 'unknown';
    return this.#executionState();
  }

  release({ session, workerFails }) {
    const runtime = this.runtimes[session];
    if (!runtime) return refuse(404, 'runtime_session_not_found');
    if (runtime.state === 'RELEASED') return OK;
    const reachable = runtime.binding.state === 'READY' && runtime.binding.alive;
    if (!this.mayRelease(session) || !reachable) return refuse(503, 'runtime_reconciliation_required');
    if (this.execution && !ENDED.includes(this.execution.state)) return refuse(409, 'runtime_session_busy');
    runtime.state = 'RELEASING';
    if (workerFails) return refuse(503, 'runtime_session_release_failed');
    this.#free(session);
    return OK;
  }

  mayRelease(session) {
    return this.adopted.has(session);
  }

  happen(event) {
    const binding = this.bindings.a;
    switch (event) {
      case 'host-reboots':
        this.happen('broker-replaced');
        if (binding) binding.rebooted = true;
        return binding && this.happen('worker-dies');
      case 'broker-replaced':
        if (this.execution) this.execution.claimed = false;
        return this.adopted.clear();
      case 'tool-finishes':
      case 'tool-finishes-with-open-pipe':
        this.execution.done = true;
        return this.#store('settled');
      case 'worker-dies':
        binding.alive = false;
        if (this.execution) this.execution.done = false;
        return this.#store('unknown');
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

  #executionState() {
    const { state } = this.execution;
    if (state === 'abandoned') return { ...UNKNOWN, terminal: true };
    return state === 'unknown' ? UNKNOWN : { status: 200, state };
  }

  // Only the Broker that dispatched a call can store how it ended.
  #store(state) {
    if (this.execution?.claimed) Object.assign(this.execution, { state, claimed: false });
  }

  #askWorker() {
    if (this.execution?.done && !ENDED.includes(this.execution.state)) this.execution.state = 'settled';
  }

  #abandon() {
    if (this.execution && !ENDED.includes(this.execution.state)) this.execution.state = 'abandoned';
  }

  #free(session) {
    if (this.lease === session) this.lease = null;
    this.runtimes[session].state = 'RELEASED';
    this.adopted.delete(session);
  }
}
