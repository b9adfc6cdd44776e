"""The most that a scenario may ask for. docs/limits.md lists these."""

SCENARIO_BYTES = 4_000_000
YAML_DEPTH = 32
YAML_VALUES = 200_000
"""An alias counts as all the values that it repeats."""
EXTENDS_DEPTH = 16

DATA_FILES = 10_000
DATA_BYTES = 1_000_000_000
"""This and the limits on rows and values hold for all the files of one `file` key together, once unpacked."""
WORKBOOK_BYTES = 200_000_000
"""Unpacked. It is lower because a workbook's texts are all held in memory."""
DATA_VALUES = 40_000_000
DATA_ROWS = 4_000_000
"""So many tasks still fit in the one gRPC message that takes a scenario to a node."""
LINE_CHARACTERS = 100_000
LABELS = 100_000

SERVERS = 256
CELLS = 1_000
DEVICES = 10_000
SLOTS = 1_000_000
TASKS = 10_000_000
PARTS = 50_000_000
"""The devices' tasks times the places that each can be split over."""
CELL_SLOTS = 20_000_000
DEVICE_SLOTS = 10_000_000
LINK_STATES = 50_000_000
"""Slots times servers squared."""
CHOICES = 64
"""Of block intervals, of block sizes, and of link rates."""
CLASSES = 64
FAULTS = 10_000

ROUTERS = 2_000
NETWORK_LINKS = 20_000
"""Of a map, and of the written ones. A link in both directions counts once."""
RATE_CHANGES = 4_000_000
"""The rates that all links and radios together take from files."""
STEPS = 20_000
"""Of one graph."""
EDGES = 200_000
PARENTS = 10_000
"""Of one step, whose order names them all."""
MAP_BYTES = 10_000_000
WORKFLOW_BYTES = 50_000_000
"""These two hold once unpacked. They are lower than `DATA_BYTES` because such a file is parsed whole."""
DOCUMENT_VALUES = 2_000_000
"""In such a file: the elements and attributes of XML, or the values of JSON."""

INPUTS = 100_000
INPUT_BYTES = 500_000_000
"""Of all of a task function's inputs, which each cell holds in memory."""
WORKERS = 256
"""A server's cores under measured execution, where each is a process."""

PAYLOAD_BITS = 8 * 64e6
TASK_CYCLES = 1e15
BLOCK_BITS = 8 * 1e9
INTERVAL_S = 86_400
QUANTITY = 1e18
"""Of any quantity in SI units, so that products of several stay finite."""
