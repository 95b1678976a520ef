"""Turns LLVM text into functions that Python can call. They run without the interpreter's lock."""

import ctypes
from functools import cache
from typing import Any

import llvmlite.binding as llvm
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


@cache
def _host() -> tuple[Any, str, str]:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    return target, llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()


class Library:
    """Machine code, which lives as long as this object. Without `tuned`, it compiles quickly and runs slowly."""

    def __init__(self, text: str, *, tuned: bool = True, has_variables: bool = False) -> None:
        target, cpu, features = _host()
        machine = target.create_target_machine(cpu=cpu, features=features, opt=int(tuned), jit=True)
        module = llvm.parse_assembly(text)
        module.verify()
        if has_variables:
            passes = llvm.create_new_module_pass_manager()
            passes.add_always_inliner_pass()
            passes.add_global_dead_code_eliminate_pass()
            passes.add_sroa_pass()
            passes.add_simplify_cfg_pass()
            passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options()))
        self._engine = llvm.create_mcjit_compiler(module, machine)
        self._engine.finalize_object()
        self._functions: dict[str, Any] = {}

    def call(self, name: str, *arguments: Array | int) -> int:
        """Arrays must be contiguous, and of the types that the function expects."""
        if name not in self._functions:
            types = (ctypes.c_void_p if isinstance(value, np.ndarray) else ctypes.c_int64 for value in arguments)
            self._functions[name] = ctypes.CFUNCTYPE(ctypes.c_int64, *types)(self._engine.get_function_address(name))
        return int(self._functions[name](*(a.ctypes.data if isinstance(a, np.ndarray) else a for a in arguments)))
