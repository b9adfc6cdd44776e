"""Read ns-2 movement, as setdest, BonnMotion and SUMO's traceExporter write it, into timed points."""

import math
import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from edgeledger.scenario import limits
from edgeledger.scenario.data.readers.header import in_batches
from edgeledger.scenario.data.readers.request import Content, Request, Row
from edgeledger.scenario.data.readers.text import encoding_of, lines_of
from edgeledger.scenario.errors import BadInput

_UNSIGNED = r"(?:\d{1,18}(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d\d?)?"
_NUMBER = rf"[-+]?{_UNSIGNED}"
_TIMED = re.compile(rf'\$ns_? at ({_UNSIGNED}) " ?(.*?) ?(" ?;?)?')
_SET = re.compile(rf"\$node_\((\d+)\) set ([XYZ])_ ({_NUMBER}) ?;?")
_SETDEST = re.compile(rf"\$node_\((\d+)\) setdest ({_NUMBER}) ({_NUMBER}) ({_UNSIGNED})")
_NOT_MOVEMENT = ("#", "$god_", "set god_")
"""Comments, and the hop counts that setdest adds."""
_JUMP_S = 1e-6
"""How long a node takes to reach a place that a timed `set` gives it."""
_UNKNOWN = 'it is not like `$node_(0) set X_ 10` or `$ns_ at 2 "$node_(0) setdest 40 60 5"`'


class _Order(NamedTuple):
    time_s: float
    """Minus infinity for a line with no time."""
    line: int
    action: str
    """X, Y or setdest."""
    values: tuple[float, ...]


class _Waypoint(NamedTuple):
    time_s: float
    x: float
    y: float
    line: int


def read_ns2(request: Request) -> Content:
    return Content(in_batches(_rows(request), request.columns))


def _rows(request: Request) -> Iterator[Row]:
    """Columns `id`, `time`, `x` and `y`. A row's number is that of the line that it follows from."""

    def row(line: int, fault: str | None, **values: object) -> Row:
        return (line, fault, *(str(values.get(str(column), "")) for column in request.columns))

    encoding = encoding_of(request)
    # Counted first, since all the orders are held in memory.
    if next(islice(lines_of(request, encoding), limits.DATA_ROWS, None), None):
        raise BadInput(f"{request.file}: the limit for a data file is {limits.DATA_ROWS:,} rows; cut it down")
    orders: dict[int, list[_Order]] = {}
    for number, line in enumerate(lines_of(request, encoding), 1):
        command = " ".join(line.split())
        timed = _TIMED.fullmatch(command)
        time_s, command = (float(timed[1]), timed[2]) if timed else (-math.inf, command)
        if not command or command.startswith(_NOT_MOVEMENT):
            continue
        if (not timed or timed[3]) and (found := _SET.fullmatch(command)):
            if found[2] != "Z":
                orders.setdefault(int(found[1]), []).append(_Order(time_s, number, found[2], (float(found[3]),)))
        elif timed and timed[3] and (found := _SETDEST.fullmatch(command)):
            values = tuple(map(float, found.groups()[1:]))
            orders.setdefault(int(found[1]), []).append(_Order(time_s, number, "setdest", values))
        else:
            yield row(number, _UNKNOWN, time=time_s if timed else "")
    for node, own in orders.items():
        own.sort()
        start = {order.action: order for order in own if order.time_s <= 0 and order.action != "setdest"}
        if len(start) < 2:
            yield row(own[0].line, f"node {node} has no place to start from; add its `set X_` and `set Y_`")
            continue
        first = _Waypoint(0.0, start["X"].values[0], start["Y"].values[0], start["X"].line)
        for point in _track(first, [order for order in own if order.time_s > 0 or order.action == "setdest"]):
            yield row(point.line, None, id=node, time=point.time_s, x=point.x, y=point.y)


def _track(first: _Waypoint, orders: list[_Order]) -> list[_Waypoint]:
    """Each order ends the move that is under way."""
    track = [first]
    for order in orders:
        is_jump = order.action != "setdest"
        _stop_at(
            track, order.time_s - _JUMP_S if is_jump and track[-1].time_s != order.time_s else order.time_s, order.line
        )
        here = track[-1]
        if is_jump:
            if here.time_s == order.time_s:
                track.pop()
            x, y = (order.values[0], here.y) if order.action == "X" else (here.x, order.values[0])
            track.append(_Waypoint(order.time_s, x, y, order.line))
        else:
            x, y, speed = order.values
            if speed and (takes_s := math.dist((here.x, here.y), (x, y)) / speed) > _JUMP_S:
                track.append(_Waypoint(order.time_s + takes_s, x, y, order.line))
    return track


def _stop_at(track: list[_Waypoint], time_s: float, line: int) -> None:
    """End the track at `time_s`, wherever the node then is."""
    last = track[-1]
    if last.time_s > time_s and len(track) > 1:
        track.pop()
        before = track[-1]
        share = max(time_s - before.time_s, 0) / (last.time_s - before.time_s)
        last = last._replace(x=before.x + share * (last.x - before.x), y=before.y + share * (last.y - before.y))
    if time_s - track[-1].time_s > _JUMP_S / 2:
        track.append(_Waypoint(time_s, last.x, last.y, line))
