"""Read text such as `20 Mbit/s` as an SI number."""

import re
from decimal import Decimal, Overflow, localcontext
from functools import cache
from typing import TYPE_CHECKING

from edgeledger.scenario import limits
from edgeledger.scenario.schema.units import PREFIXES, Unit

if TYPE_CHECKING:
    import pint

# Pint's own registry takes 0.4 s to load, its cycle is an angle, and its bit has no dimension.
_DEFINITIONS = """
pico- = 1e-12 = p-
nano- = 1e-9 = n-
micro- = 1e-6 = u- = µ- = μ-
milli- = 1e-3 = m-
kilo- = 1e3 = k- = K-
mega- = 1e6 = M-
giga- = 1e9 = G-
tera- = 1e12 = T-
kibi- = 1024 = Ki-
mebi- = 1048576 = Mi-
gibi- = 1073741824 = Gi-
second = [time] = s = sec
minute = 60 * second = min
hour = 3600 * second = h
day = 86400 * second = d
hertz = 1 / second = Hz
bit = [information]
byte = 8 * bit = B
bps = bit / second
cycle = [work]
metre = [length] = m = meter
joule = [energy] = J
watt = joule / second = W
"""
_QUANTITY = re.compile(r"\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,3})?)\s*(.*?)\s*")
_SYMBOL = re.compile(r"([^\W\d_]{1,16}|1)?(\s*/\s*[^\W\d_]{1,16})?")


@cache
def _registry() -> "pint.UnitRegistry[float]":
    import pint

    # Decimals make `0.1 min` and `6000 ms` the very same float.
    return pint.UnitRegistry(_DEFINITIONS.splitlines(), non_int_type=Decimal)


@cache
def factor(symbol: str, unit: Unit) -> Decimal:
    """How many of `unit` make one `symbol`."""
    return _common_spellings(unit).get(symbol) or _factor_by_pint(symbol, unit)


def _common_spellings(unit: Unit) -> dict[str, Decimal]:
    """Its own symbol with a decimal prefix, or bytes for bits. A file with no others need not import Pint."""
    if unit.symbol == "1/s":
        return {"/s": Decimal(1)}
    bases = {unit.symbol: 1} | ({"B": 8} if unit.symbol == "bit" else {})
    return {
        prefix + base: size * Decimal(10) ** power for base, size in bases.items() for power, prefix in PREFIXES.items()
    }


def _factor_by_pint(symbol: str, unit: Unit) -> Decimal:
    import pint

    # Pint evaluates whole expressions, so it sees only a name, or one name over another.
    if not symbol or not _SYMBOL.fullmatch(symbol):
        raise ValueError(f"{symbol!r} is not a unit; write one number and one unit, like {unit.example}")
    try:
        given = _registry().Quantity(Decimal(1), "1" + symbol if symbol.startswith("/") else symbol)
        if unit.symbol == "Hz" and given.check("[work] / [time]"):
            return Decimal(given.m_as("cycle/s"))
        return Decimal(given.m_as(unit.symbol))
    except pint.DimensionalityError:
        raise ValueError(f"{symbol!r} is the wrong kind of unit; write it like {unit.example}") from None
    except (pint.PintError, ValueError):
        hint = " (bits are 'bit' and bytes are 'B')" if "bit" in unit.symbol else ""
        raise ValueError(f"unknown unit {symbol!r}; write it like {unit.example}{hint}") from None


def parse(value: object, unit: Unit) -> float:
    """The number of `unit` in a value from a scenario file."""
    match = _QUANTITY.fullmatch(str(value)) if isinstance(value, str | int | float) and len(str(value)) < 100 else None
    if not match:
        raise ValueError(f"expected a finite number and a unit, like {unit.example}")
    number, symbol = match.groups()
    if re.match(r",\d", symbol):
        raise ValueError(f"write the number with a decimal point and no commas, like {unit.example}")
    if not symbol:
        raise ValueError(f"a unit is needed, like {unit.example}")
    with localcontext() as context:
        context.traps[Overflow] = False
        in_decibels = symbol == "dBm" and unit.symbol == "W"
        exact = 10 ** (Decimal(number) / 10 - 3) if in_decibels else Decimal(number) * factor(symbol, unit)
    if abs(exact) > limits.QUANTITY:
        raise ValueError(f"must be finite, and the limit is {limits.QUANTITY:g} {unit.symbol}")
    return float(exact)
