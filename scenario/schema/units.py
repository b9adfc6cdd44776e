"""The types that scenario keys are declared with.

A scenario in memory, and on its way to a node, holds plain SI numbers. Units exist only in files: the loader hands
its parser to validation as `context={"parse": ...}`, so that nodes never import Pint, and a dump with
`context={"units": True}` writes them back.
"""

import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from typing import Annotated, Any, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    GetCoreSchemaHandler,
    GetJsonSchemaHandler,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    model_validator,
)
from pydantic.json_schema import JsonSchemaValue
from pydantic_core import core_schema

PREFIXES = {-9: "n", -6: "u", -3: "m", 0: "", 3: "k", 6: "M", 9: "G", 12: "T"}


class Section(BaseModel):
    """A mapping in a scenario file."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        serialize_by_alias=True,
        defer_build=True,
        ser_json_bytes="base64",
        val_json_bytes="base64",
    )

    @model_validator(mode="before")
    @classmethod
    def _null_is_the_default(cls, given: object) -> object:
        if not isinstance(given, dict):
            return given
        known = {field.alias or name for name, field in cls.model_fields.items()}
        return {key: value for key, value in given.items() if value is not None or key not in known}

    def replace(self, **changes: Any) -> Self:
        """A copy with some keys changed, to values that are already checked and in SI units."""
        return self.model_copy(update=changes)


@dataclass(frozen=True)
class Unit:
    """Marks a float as a quantity that is held in `symbol`, and written in files like `example`."""

    symbol: str
    example: str
    prefixes: range = range(-9, 13, 3)
    """The powers of ten that read naturally with this unit."""

    def format(self, value: float) -> str:
        """Text that parses back to exactly `value`."""
        exact = Decimal(str(value))
        power = exact.adjusted() // 3 * 3 if value else 0
        power = power if power in self.prefixes else 0
        number = exact.scaleb(-power).normalize()
        digits = f"{number:f}" if abs(number.adjusted()) < 7 else f"{number:e}"
        return f"{digits}/s" if self.symbol == "1/s" else f"{digits} {PREFIXES[power]}{self.symbol}"

    def _read(self, value: object, info: core_schema.ValidationInfo) -> object:
        return info.context["parse"](value, self) if info.context else value

    def _write(self, value: float, _: Callable[[float], float], info: core_schema.SerializationInfo) -> float | str:
        return self.format(value) if info.context else value

    def __get_pydantic_core_schema__(self, source: Any, handler: GetCoreSchemaHandler) -> core_schema.CoreSchema:
        write = core_schema.wrap_serializer_function_ser_schema(self._write, schema=handler(source), info_arg=True)
        return core_schema.with_info_before_validator_function(self._read, handler(source), serialization=write)

    def __get_pydantic_json_schema__(self, *_: core_schema.CoreSchema | GetJsonSchemaHandler) -> JsonSchemaValue:
        return {"type": "string", "examples": [self.example]}


_NO_PREFIX = range(1)
TIME = Unit("s", "400 ms", range(-6, 1, 3))
BITS = Unit("bit", "500 kbit", range(0, 13, 3))
BIT_RATE = Unit("bit/s", "20 Mbit/s")
CYCLES = Unit("cycle", "0.6 Gcycle", range(0, 13, 3))
CYCLES_PER_BIT = Unit("cycle/bit", "500 cycle/bit", _NO_PREFIX)
METRES = Unit("m", "250 m", _NO_PREFIX)
SPEED = Unit("Hz", "15 GHz")

Seconds = Annotated[float, Field(ge=0), TIME]
Duration = Annotated[float, Field(gt=0), TIME]
PerSecond = Annotated[float, Field(ge=0), Unit("1/s", "10/s", _NO_PREFIX)]
Hertz = Annotated[float, Field(ge=1), SPEED]
Bits = Annotated[float, Field(ge=0), BITS]
BitRate = Annotated[float, Field(ge=1), BIT_RATE]
Cycles = Annotated[float, Field(ge=0), CYCLES]
CyclesPerBit = Annotated[float, Field(ge=0), CYCLES_PER_BIT]
Watts = Annotated[float, Field(ge=0), Unit("W", "100 mW")]
Metres = Annotated[float, METRES]
MetresPerSecond = Annotated[float, Field(ge=0), Unit("m/s", "10 m/s", _NO_PREFIX)]


def _not_a_truth_value(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("must be a number")
    return value


Number = Annotated[float, BeforeValidator(_not_a_truth_value)]
Positive = Annotated[float, Field(gt=0), BeforeValidator(_not_a_truth_value)]
Share = Annotated[float, Field(ge=0, le=1), BeforeValidator(_not_a_truth_value)]
Latitude = Annotated[Number, Field(ge=-90, le=90)]
Longitude = Annotated[Number, Field(ge=-180, le=180)]
Count = Annotated[int, Field(ge=1, le=10**9), BeforeValidator(_not_a_truth_value)]


def auto_or(other: str) -> WrapValidator:
    """Gives one message for a key that takes `auto` or something else, in place of one for each."""

    def check(value: object, validate: ValidatorFunctionWrapHandler) -> object:
        try:
            return validate(value)
        except ValidationError:
            raise ValueError(f"must be auto, or {other}") from None

    return WrapValidator(check)


def _plain_text(value: object) -> object:
    if not isinstance(value, str):
        return str(value) if type(value) is int else value
    if any(unicodedata.category(letter) == "Cc" for letter in value):
        raise ValueError("remove the line break or control character from this name")
    return unicodedata.normalize("NFC", value)


Name = Annotated[str, Field(min_length=1, max_length=200), BeforeValidator(_plain_text)]
