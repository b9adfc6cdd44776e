"""The real payloads that `workload.function.inputs` names."""

from pathlib import Path

from edgeledger.scenario import limits
from edgeledger.scenario.errors import BadInput


def files_under(path: Path) -> list[Path]:
    """A file itself, or all of a folder's but for hidden ones and Python's caches."""
    if not path.is_dir():
        return [path]
    below = (file.relative_to(path) for file in sorted(path.rglob("*")) if file.is_file())
    return [path / file for file in below if not any(part.startswith((".", "__pycache__")) for part in file.parts)]


def read_inputs(path: Path) -> list[bytes]:
    """Each line of a file, or each file of a folder. Empty ones are left out."""
    files = files_under(path)
    try:
        if sum(file.stat().st_size for file in files) > limits.INPUT_BYTES:
            raise BadInput(f"workload.function.inputs: {path}: the limit is {limits.INPUT_BYTES / 1e6:.0f} MB in all")
        payloads = [file.read_bytes() for file in files] if path.is_dir() else path.read_bytes().splitlines()
    except OSError as error:
        raise BadInput(f"workload.function.inputs: {error.filename}: {error.strerror}") from None
    payloads = list(filter(None, payloads))
    if not 0 < len(payloads) <= limits.INPUTS:
        raise BadInput(f"workload.function.inputs: {path} holds {len(payloads):,}; give 1 to {limits.INPUTS:,} inputs")
    if 8 * max(map(len, payloads)) > limits.PAYLOAD_BITS:
        raise BadInput(f"workload.function.inputs: {path}: the limit for one is {limits.PAYLOAD_BITS / 8e6:.0f} MB")
    return payloads
