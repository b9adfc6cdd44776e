"""Lets kernels pass a named tuple by its address.

Numba passes a tuple member by member. The twin's state and setup have hundreds of words, so every call between two
compiled functions would copy them all, and compiling those copies would take minutes.
"""

# mypy: allow-untyped-calls

import operator
from hashlib import sha256
from typing import Any, TypeVar

from numba.core import cgutils, types
from numba.core.imputils import lower_getattr_generic
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import NativeValue, lower_builtin, models, register_model, type_callable, unbox

Members = TypeVar("Members")


def by_address(members: Members) -> Members:
    """A named tuple, or a tuple of arguments with some among them, for use until the calling function returns.

    A named tuple's members can then be read by name only.
    """
    return members


def row_of(members: Members, row: int) -> Members:
    """A named tuple with that row of each array in this one, for use until the calling function returns."""
    return members._make(array[row] for array in members)  # type: ignore[attr-defined,no-any-return]


def is_address(kind: Any) -> bool:
    return isinstance(kind, _Address)


def absent_members(kind: Any) -> frozenset[str]:
    """Those that a named tuple's class lists as `ABSENT`. They are always false."""
    return getattr(kind.target.instance_class, "ABSENT", frozenset()) if is_address(kind) else frozenset()


class _Address(types.Type):
    def __init__(self, target: Any) -> None:
        self.target = target
        super().__init__(f"{target.instance_class.__name__}_at_{sha256(target.name.encode()).hexdigest()[:12]}")

    def member(self, name: str) -> Any:
        return _addressed(self.target.types[self.target.fields.index(name)])


def _addressed(kind: Any) -> Any:
    return _Address(kind) if isinstance(kind, types.BaseNamedTuple) else kind


@register_model(_Address)
class _AddressModel(models.PrimitiveModel):
    def __init__(self, manager: Any, address: _Address) -> None:
        super().__init__(manager, address, manager.lookup(address.target).get_value_type().as_pointer())


def address_type(members: Any) -> Any:
    """Of what `by_address` returns for a value of this type."""
    named = isinstance(members, types.BaseNamedTuple)
    return _Address(members) if named else types.Tuple([_addressed(each) for each in members])


@type_callable(by_address)
def _type_of_address(context: Any) -> Any:
    return address_type


@unbox(_Address)  # type: ignore[untyped-decorator]
def _from_python(address: _Address, given: Any, unboxing: Any) -> Any:
    """Each member goes straight to its place. Numba has matched the types already, so none can fail."""
    builder, python = unboxing.builder, unboxing.pyapi

    def fill(kind: Any, value: Any, place: Any) -> None:
        if is_address(_addressed(kind)):
            for index, member in enumerate(kind):
                fill(member, python.tuple_getitem(value, index), cgutils.gep_inbounds(builder, place, 0, index))
        elif isinstance(kind, types.Array):
            python.numba_array_adaptor(value, builder.bitcast(place, python.voidptr))
        else:
            native = unboxing.unbox(kind, value)
            assert native.cleanup is None, f"a member is an array, a number or a tuple of those, not {kind}"
            builder.store(native.value, place)

    members = cgutils.alloca_once(builder, unboxing.context.get_value_type(address.target))
    fill(address.target, given, members)
    return NativeValue(members)


@lower_builtin(by_address, types.BaseTuple)  # type: ignore[untyped-decorator]
def _take_address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    def passed(kind: Any, value: Any) -> Any:
        return cgutils.alloca_once_value(builder, value) if isinstance(kind, _Address) else value

    if isinstance(signature.return_type, _Address):
        return passed(signature.return_type, arguments[0])
    values = map(passed, signature.return_type, cgutils.unpack_tuple(builder, arguments[0]))
    return context.make_tuple(builder, signature.return_type, list(values))


def _indexing(context: Any, array: Any) -> Any:
    return context.resolve_function_type(operator.getitem, (array, types.intp), {})


@type_callable(row_of)
def _type_of_row(context: Any) -> Any:
    def result(members: Any, row: Any) -> Any:
        rows = [_indexing(context, array).return_type for array in members.target]
        return _Address(types.BaseTuple.from_types(rows, members.target.instance_class))

    return result


@lower_builtin(row_of, _Address, types.Integer)  # type: ignore[untyped-decorator]
def _take_row(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    (members, row), (address, row_type) = arguments, signature.args
    row = context.cast(builder, row, row_type, types.intp)
    rows = cgutils.alloca_once(builder, context.get_value_type(signature.return_type.target))
    for place, array in enumerate(address.target):
        index = context.get_function(operator.getitem, _indexing(context.typing_context, array))
        whole = builder.load(cgutils.gep_inbounds(builder, members, 0, place))
        builder.store(index(builder, (whole, row)), cgutils.gep_inbounds(builder, rows, 0, place))
    return rows


@infer_getattr
class _TypeOfMember(AttributeTemplate):
    key = _Address

    def generic_resolve(self, address: _Address, name: str) -> Any:  # type: ignore[override]
        return address.member(name) if name in address.target.fields else None


@lower_getattr_generic(_Address)  # type: ignore[untyped-decorator]
def _read_member(context: Any, builder: Any, address: _Address, pointer: Any, name: str) -> Any:
    place = cgutils.gep_inbounds(builder, pointer, 0, address.target.fields.index(name))
    return place if isinstance(address.member(name), _Address) else builder.load(place)
