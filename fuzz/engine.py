"""What runs in the sanitized process: one target, fed by libFuzzer or from a list."""

import ctypes
import faulthandler
import gc
import logging
import math
import os
import signal
import sys
import time
import traceback
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from random import Random
from types import FrameType
from typing import Any

from fuzz.build import FOLDER, PACKAGE
from fuzz.damage import damaged

OPTIONS = (
    *("-max_len=4096", "-malloc_limit_mb=64", "-print_final_stats=1"),
    "-entropic_scale_per_exec_time=1",  # Or the floods would take most of the time.
    *("-timeout=0", "-report_slow_units=86400"),  # These go by the wall, and we by CPU time.
)
MAX_CPU_SECONDS = 10
LEAK_REPEATS = 12
"""Caches and tables grow now and then. A leak grows every time."""
OWN_BYTES = 32
"""For the number with which a run is measured."""

Check = Callable[[bytes], None]
Callback = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_size_t)

_PACKAGE = str(PACKAGE)
_process = ctypes.PyDLL(None)
_allocated = _process["__sanitizer_get_current_allocated_bytes"]
_allocated.restype = ctypes.c_size_t
_line_counters = (ctypes.c_uint8 * 2**14).in_dll(_process, "line_counters")


class Complaints(logging.Handler):
    """The gateway logs an unexpected error and goes on. Here that is a fault."""

    def emit(self, record: logging.LogRecord) -> None:
        if record.exc_info:
            _fail(record.exc_info[1])


def examine(check: Check, data: bytes) -> None:
    for _ in range(LEAK_REPEATS):
        signal.setitimer(signal.ITIMER_PROF, MAX_CPU_SECONDS)
        before = _allocated()
        check(data)
        signal.setitimer(signal.ITIMER_PROF, 0)
        if _allocated() > before + OWN_BYTES:
            gc.collect()
            sys._clear_type_cache()  # It keeps thousands of names alive.
        if _allocated() <= before + OWN_BYTES:
            return
    raise AssertionError("it leaks memory")


def campaign(name: str, check: Check, seeds: list[bytes], cpu_seconds: float) -> None:
    corpus = FOLDER / "corpus" / name
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds):
        (corpus / f"seed-{number}").write_bytes(seed)
    ends_at = time.process_time() + cpu_seconds

    def run_one(address: int, size: int) -> int:
        nonlocal ends_at
        try:
            examine(check, ctypes.string_at(address, size))
        except BaseException as error:
            _fail(error)
        if time.process_time() > ends_at:
            print(f"{name}: no fault in {cpu_seconds:.0f} s of CPU time", flush=True)
            ends_at = math.inf
            signal.raise_signal(signal.SIGUSR1)  # libFuzzer gives its figures, and exits.
        return 0

    words = (name, *OPTIONS, f"-artifact_prefix={FOLDER}/{name}-", str(corpus))
    array = (ctypes.c_char_p * (len(words) + 1))(*map(os.fsencode, words))
    count, pointer = ctypes.c_int(len(words)), ctypes.pointer(array)
    _process.LLVMFuzzerRunDriver(ctypes.byref(count), ctypes.byref(pointer), Callback(run_one))


def rehearse(name: str, check: Check, seeds: list[bytes], count: int) -> None:
    """The same inputs every time, which libFuzzer cannot promise."""
    chance, latest = Random(0), FOLDER / f"{name}-latest"
    for data in (*seeds, *(damaged(seeds, chance) for _ in range(count))):
        latest.write_bytes(data)
        examine(check, data)
    latest.unlink()
    print(f"{name}: no fault in {len(seeds)} seeds and {count} damaged ones")


def _count_lines(frame: FrameType, event: str, _: object) -> Any:
    """Gives libFuzzer the coverage of the package's plain Python."""
    code = frame.f_code
    if event == "line":
        at = (len(code.co_filename) * 1021 + frame.f_lineno) % len(_line_counters)
        _line_counters[at] = min(_line_counters[at] + 1, 255)
    return _count_lines if code.co_filename.startswith(_PACKAGE) else None


def _fail(error: BaseException | None) -> None:
    traceback.print_exception(error)
    os.abort()  # libFuzzer keeps the input.


def main(name: str, mode: str, argument: str) -> None:
    del os.environ["LD_PRELOAD"]  # Not for the program that names a report's lines.
    assert str(import_module("protocols.message").__file__).startswith(_PACKAGE)
    target = import_module(f"fuzz.targets.{name}")
    logging.root.addHandler(Complaints())
    sys.unraisablehook = lambda unraisable: _fail(unraisable.exc_value)
    _process.signal(signal.SIGPROF, _process.abort)  # A hang may be in compiled code.
    faulthandler.register(signal.SIGPROF, chain=True)
    seeds = list(target.seeds())
    gc.collect()
    gc.freeze()
    if mode == "replay":
        examine(target.check, Path(argument).read_bytes())
    elif mode == "quick":
        rehearse(name, target.check, seeds, target.QUICK_INPUTS)
    else:
        sys.settrace(_count_lines if target.IS_PLAIN_PYTHON else None)
        campaign(name, target.check, seeds, float(argument))


if __name__ == "__main__":
    main(*sys.argv[1:])
