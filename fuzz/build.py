"""Builds a second copy of the package, with sanitizers and coverage counters."""

import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
FOLDER = ROOT / "build" / "fuzz"
PACKAGE, ENGINE = FOLDER / "package", FOLDER / "engine.so"
CLANG = shutil.which("clang") or "clang-14"

FLAGS = (
    "-O0 -gline-tables-only -w -fsanitize=address,undefined,fuzzer-no-link",
    "-fno-wrapv -fno-sanitize-recover=all",  # Python's own flags would allow signed overflow.
    "-fno-sanitize=pointer-overflow,function",  # An empty Buffer is NULL + 0, and Cython casts.
    "-Dclock_gettime=virtual_clock_gettime -Drecv=exact_recv -U_FORTIFY_SOURCE",
)


def build() -> None:
    engine = ("-Wl,--whole-archive", _runtime("fuzzer_no_main", "a"), "-Wl,--no-whole-archive")
    FOLDER.mkdir(parents=True, exist_ok=True)
    hooks = ("-shared", "-fPIC", "-D__SANITIZE_ADDRESS__", ROOT / "fuzz" / "hooks.c")
    subprocess.run([CLANG, *hooks, *engine, "-lstdc++", "-lm", "-o", ENGINE], check=True)
    places = ("--build-lib", PACKAGE, "--build-temp", FOLDER / "objects")
    compiler = {"CC": CLANG, "LDSHARED": f"{CLANG} -shared", "WAKEGATE_CFLAGS": " ".join(FLAGS)}
    command = [sys.executable, "setup.py", "--quiet", "build", *map(str, places)]
    subprocess.run(command, cwd=ROOT, env=os.environ | compiler, check=True)


def environment() -> dict[str, str]:
    """In which `python -P` imports that copy."""
    return os.environ | {
        # The engine comes first, or the sanitizer's empty coverage hooks would hide its own.
        "LD_PRELOAD": f"{ENGINE} {_runtime('asan', 'so')}",
        "ASAN_OPTIONS": "verify_asan_link_order=0:detect_leaks=0:allow_addr2line=1"
        ":malloc_context_size=2:quarantine_size_mb=16",
        "UBSAN_OPTIONS": "print_stacktrace=1",
        "PYTHONPATH": f"{PACKAGE}:{ROOT}",
        "PYTHONMALLOC": "malloc",
        "PYTHONHASHSEED": "0",
    }


def _runtime(name: str, suffix: str) -> str:
    file = f"libclang_rt.{name}-{platform.machine()}.{suffix}"
    found = shutil.which(CLANG) and subprocess.getoutput(f"{CLANG} -print-file-name={file}")
    if not found or not Path(found).is_file():
        sys.exit("Fuzzing needs clang and its runtimes. In Debian: clang-14 libclang-rt-14-dev")
    return found
