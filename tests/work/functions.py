"""Task functions that tests hand to nodes. Each payload says what its task does."""

import ctypes
import os
import random
import signal
import struct
import sys
import time
from pathlib import Path


def obey(payload):
    word, _, seconds = payload.decode().partition(" ")
    if word == "raise":
        raise ValueError("no good\nat all")
    if word == "exit":
        sys.exit(3)
    if word == "crash":
        ctypes.string_at(0)
    if word == "deaf":
        signal.signal(signal.SIGALRM, signal.SIG_IGN)
    if word in ("hang", "deaf"):
        time.sleep(1000)
    if word == "text":
        return "not bytes"
    if word == "spin":  # Native code that keeps the interpreter's lock.
        ctypes.PyDLL(None).usleep(int(float(seconds) * 1e6))
    return payload + b" %d" % os.getpid()


def weigh(payload, rounds):
    return Path(__file__).with_name("weights").joinpath("layer.bin").read_bytes()[:8] + payload


def noisy(payload):
    return struct.pack("d", len(payload) + random.SystemRandom().random() * 1e-6)


def is_close(claimed, recomputed):
    return abs(struct.unpack("d", claimed)[0] - struct.unpack("d", recomputed)[0]) < 1e-3


def is_equal(claimed, recomputed):
    return claimed == recomputed
