"""Breadth-first search on two threads.

Each thread expands a batch on its own, then waits for its turn to add the successors. So the numbering of the
states, and every counterexample, is the same on any machine.
"""

import os
from concurrent.futures import ThreadPoolExecutor, wait
from threading import Condition

from quiesce.checker.compiled.batch import Batch
from quiesce.checker.compiled.program import Program
from quiesce.checker.compiled.steps import BATCH
from quiesce.checker.compiled.store import Store
from quiesce.checker.explore.space import Stop

THREADS = min(2, os.cpu_count() or 1)
PROGRESS_SECONDS = 0.2
TUNE_AT = 3_000_000
"""By this many states, hastily compiled code has lost about as much time as tuning it takes."""


class Search:
    def __init__(self, program: Program, store: Store) -> None:
        self._program, self._store = program, store
        self._changed = Condition()
        self._claimed, self._added, self._ready = 0, 0, 1
        self._over = False
        self._stopped: Stop = ""

    def run(self) -> Stop:
        """Only this thread sees Ctrl-C, and it never touches the store, so the store is whole after one."""
        store = self._store
        with ThreadPoolExecutor(THREADS) as pool:
            try:
                workers = [pool.submit(self._work) for _ in range(THREADS)]
                store.request.progress(store.states, store.transitions)
                while wait(workers, PROGRESS_SECONDS).not_done:
                    store.request.progress(store.states, store.transitions)
                for worker in workers:
                    worker.result()
            except KeyboardInterrupt:
                self._end("interrupted")
            finally:
                self._end("")
        store.drop_table()
        return self._stopped

    def _end(self, reason: Stop) -> None:
        with self._changed:
            self._over, self._stopped = True, self._stopped or reason
            self._changed.notify_all()

    def _work(self) -> None:
        try:
            batch = Batch(self._program)
            while self._advance(batch):
                pass
        except MemoryError:
            self._end("max-memory")
        finally:
            self._end("")

    def _advance(self, batch: Batch) -> bool:
        store = self._store
        with self._changed:
            self._changed.wait_for(lambda: self._over or self._claimed < self._ready or self._added == self._ready)
            first, count = self._claimed, min(BATCH, self._ready - self._claimed)
            if self._over or not count:
                return False
            self._claimed += count
            batch.rows[: count * store.width] = store.block(first, count)
        batch.expand(count)
        with self._changed:
            self._changed.wait_for(lambda: self._over or self._added == first)
            if self._over:
                return False
            store.reserve(batch)
        if not store.add(batch):
            self._end("max-states")
        with self._changed:
            self._added, self._ready = store.expanded, store.states
            self._changed.notify_all()
        if first < TUNE_AT <= first + count:
            self._program.tune()
        return True
