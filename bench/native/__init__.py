"""The programs in C: the load, two apps and the bare relay. Each is compiled when first needed."""

import os
from functools import cache
from pathlib import Path

from bench.programs import BUILT, output_of

_HERE = Path(__file__).parent
_LIBRARIES = ["-lnghttp2", "-lssl", "-lcrypto", "-lm", "-pthread"]
_SOURCES = {
    "load": ["load.c", "load_http1.c", "load_http2.c", "link.c"],
    "app": ["app.c", "app_http2.c", "link.c"],
    "recorder": ["recorder.c", "recorder_http2.c", "link.c"],
    "relay": ["relay.c"],
}


@cache
def program(name: str) -> str:
    built = BUILT / name
    changed_at = max(file.stat().st_mtime for file in _HERE.glob("*.[ch]"))
    if not built.exists() or built.stat().st_mtime < changed_at:
        BUILT.mkdir(parents=True, exist_ok=True)
        sources = [str(_HERE / source) for source in _SOURCES[name]]
        partial = built.with_suffix(f".{os.getpid()}")  # Another run may be using it.
        output_of(["cc", "-O2", "-Wall", "-o", str(partial), *sources, *_LIBRARIES])
        partial.replace(built)
    return str(built)
