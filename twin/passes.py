"""The steps that take one function from bytecode to LLVM's intermediate form: Numba's own, less those for features of
Python that kernels do not use, and with one that leaves code out.
"""

# mypy: allow-untyped-calls

from typing import Any

from numba.core import ir, typed_passes, untyped_passes
from numba.core.analysis import dead_branch_prune
from numba.core.ir_utils import build_definitions, get_definition, guard

from edgeledger.twin.arithmetic import in_place_of
from edgeledger.twin.pointers import absent_members


class _Simplify:
    """Turns absent members into `False`, prunes the branches behind them, and swaps in `arithmetic`."""

    def run_pass(self, state: Any) -> None:
        function = state.func_ir
        function._definitions = build_definitions(function.blocks)
        absent = dict(zip(function.arg_names, map(absent_members, state.args), strict=True))
        for block in function.blocks.values():
            for assignment in block.find_insts(ir.Assign):
                value, operation = assignment.value, getattr(assignment.value, "op", None)
                if operation == "getattr" and value.attr in absent.get(value.value.name, ()):
                    assignment.value = ir.Const(False, value.loc)
                elif operation == "call":
                    called = guard(get_definition, function, value.func)
                    if isinstance(called, ir.Global):
                        called.value = in_place_of(called.value, len(value.args))
        function._definitions = build_definitions(function.blocks)
        dead_branch_prune(function, state.args)


_STEPS: tuple[Any, ...] = (
    untyped_passes.TranslateByteCode,
    untyped_passes.FixupArgs,
    _Simplify,
    untyped_passes.GenericRewrites,
    untyped_passes.ReconstructSSA,
    typed_passes.NopythonTypeInference,
    typed_passes.PreLowerStripPhis,
    typed_passes.InlineOverloads,
    typed_passes.NativeLowering,
    typed_passes.NoPythonBackend,
)


def run_passes(state: Any) -> None:
    """Numba's `PassManager` would also time, announce and check each, which for small functions takes as long."""
    for step in _STEPS:
        step().run_pass(state)
