"""python -m benchmarks [NAME]... [--json]: run the named benchmarks, or all, each in a process of its own."""

import argparse
import json
import pkgutil
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import Any

import benchmarks

NAMES = [each.name.replace("_", "-") for each in pkgutil.iter_modules(benchmarks.__path__) if each.name[0] != "_"]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", epilog=f"Benchmarks: {', '.join(NAMES)}.")
    parser.add_argument("names", nargs="*", metavar="NAME")
    parser.add_argument("--json", action="store_true", help="print one JSON object for each benchmark")
    options = parser.parse_args()
    if unknown := set(options.names).difference(NAMES):
        parser.error(f"no benchmark is called {', '.join(sorted(unknown))}; choose from {', '.join(NAMES)}")
    for name in options.names or NAMES:
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            figures = process.submit(benchmarks.measure, name).result()
        if options.json:
            print(json.dumps({"name": name, **figures}), flush=True)
        else:
            print(name, *(f"  {key}: {_shown(value)}" for key, value in figures.items()), sep="\n", flush=True)


def _shown(value: Any) -> str:
    return f"{value:,.6g}" if isinstance(value, float) else str(value)


if __name__ == "__main__":
    main()
