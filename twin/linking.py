"""Has Numba optimise a kernel once, as a whole.

Left alone, Numba optimises every function and makes machine code of it, each time together with all that it calls. The
event loop would be compiled again for each of its callers.
"""

# mypy: allow-untyped-calls

from typing import Any

from llvmlite.binding import Linkage  # type: ignore[import-untyped]
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class PartCompiler(Compiler):
    """For a function that only compiled code calls. It stops at LLVM's intermediate form, which the kernel links in."""

    def compile_extra(self, function: Any) -> Any:
        context = self.state.targetctx
        self.state.flags.no_compile = True
        self.state.library = _Part(context.codegen(), function.__qualname__)
        result = super().compile_extra(function)
        # Callers find a function by its entry point, which must be a built-in method of its own. It is never called.
        entry_point = object().__dir__
        context.insert_user_function(entry_point, result.fndesc, [result.library])
        return result._replace(entry_point=entry_point)


class _Part(JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        """That is left to the kernel."""

    def _finalize_final_module(self) -> None:
        self._finalized = True


class KernelCompiler(Compiler):
    """For the function that Python calls."""

    def compile_extra(self, function: Any) -> Any:
        self.state.library = _Whole(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(function)


class _Whole(JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        """Once LLVM knows that nothing else calls the parts, it inlines those with one caller and drops the rest."""
        for function in self._final_module.functions:
            if function.linkage == Linkage.linkonce_odr:
                function.linkage = Linkage.internal
        super()._optimize_final_module()
