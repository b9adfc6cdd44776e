"""Has Numba link and optimise a kernel once, as a whole.

Left alone, Numba optimises every function and makes machine code of it, each time together with all that it calls. The
event loop would be compiled again for each of its callers.
"""

# mypy: allow-untyped-calls

import gc
from graphlib import TopologicalSorter
from typing import Any

from llvmlite import binding as llvm  # type: ignore[import-untyped]
from numba.core import types
from numba.core.caching import FunctionCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.runtime.nrt import rtsys

from edgeledger.twin.garbage import collector_paused
from edgeledger.twin.passes import run_passes
from edgeledger.twin.pointers import address_type, is_address

_parts: dict[Any, Any] = {}
"""Each function's compiled form, by its arguments' widened types."""


class PartCompiler(Compiler):
    """For a function that only compiled code calls. It stops at LLVM's intermediate form, which the kernel links in."""

    def compile_extra(self, function: Any) -> Any:
        self.state.args = tuple(map(_widened, self.state.args))
        key = function, self.state.args
        if key not in _parts:
            _parts[key] = self._compile_part(function)
        return _parts[key]

    def _compile_part(self, function: Any) -> Any:
        context = self.state.targetctx
        self.state.flags.no_compile = True
        self.state.library = _Part(context.codegen(), function.__qualname__)
        named = zip(function.__code__.co_varnames, self.state.args, strict=False)
        self.state.library.addresses = {f"arg.{name}" for name, kind in named if is_address(kind)}
        result = super().compile_extra(function)
        # Callers find a function by its entry point, which must be a built-in method of its own. It is never called.
        entry_point = object().__dir__
        context.insert_user_function(entry_point, result.fndesc, [result.library])
        return result._replace(entry_point=entry_point, metadata=None)

    def _compile_core(self) -> Any:
        """The kernel's flags stay in force, so Numba finds what it has worked out for other parts already."""
        run_passes(self.state)
        return self.state.cr


def _widened(kind: Any) -> Any:
    """Numba computes in 64 bits anyway, so one version serves for signed integers of all widths."""
    return types.int64 if kind in (types.int8, types.int16, types.int32) else kind


class _Part(JITCodeLibrary):
    addresses: set[str]
    """The arguments that point to named tuples."""

    def add_ir_module(self, module: Any) -> None:
        """No store changes such a tuple. Told so, LLVM does not read an array's place again after each store."""
        for function in module.functions:
            for argument in function.args:
                if argument.name in self.addresses:
                    argument.add_attribute("noalias")
        super().add_ir_module(module)

    def _optimize_functions(self, module: Any) -> None:
        """That is left to the kernel."""

    def finalize(self) -> None:
        """So is linking in what it calls."""
        self._finalized = True


class KernelCompiler(Compiler):
    """For the function that Python calls, with a number of rows and a tuple of arguments. Those come by address."""

    def compile_extra(self, function: Any) -> Any:
        self.state.library = _Whole(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        rows, arguments = self.state.args
        self.state.args = rows, address_type(arguments)
        with collector_paused():
            result = super().compile_extra(function)
            gc.freeze()  # These two put millions of new objects in the oldest generation without looking at them.
            gc.unfreeze()
        # A call finds the kernel by the types that Python gives.
        return result._replace(signature=result.signature.replace(args=(rows, arguments)))


class _Whole(JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        """They are optimised with the rest."""

    def finalize(self) -> None:
        """LLVM links in only what is called already, so callers go first."""
        calls, waiting = {}, list(self._linking_libraries)
        while waiting:
            if (library := waiting.pop()) not in calls:
                calls[library] = library._linking_libraries if isinstance(library, _Part) else []
                waiting += calls[library]
        self._linking_libraries = list(TopologicalSorter(calls).static_order())[::-1]
        super().finalize()

    def _optimize_final_module(self) -> None:
        """Once LLVM knows that nothing else calls the parts, it inlines those with one caller and drops the rest."""
        for function in self._final_module.functions:
            if function.linkage == llvm.Linkage.linkonce_odr:
                function.linkage = llvm.Linkage.internal
        # A higher level, unrolling and vectorising would take twice as long, and the twin runs no faster for them.
        tuning = llvm.create_pipeline_tuning_options(speed_level=1)
        tuning.loop_unrolling = tuning.loop_vectorization = tuning.loop_interleaving = False
        builder = llvm.create_pass_builder(self._codegen._tm, tuning)
        builder.getModulePassManager().run(self._final_module, builder)


class QuickCache(FunctionCache):
    """Numba's own first imports all that it could compile, SciPy included, which takes longer than a small run."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)
