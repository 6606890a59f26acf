"""Getting the programs that the cases need."""

import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from bench.failure import Failure
from bench.programs import ENVIRONMENT, UNPACKED, WAKEGATE, output_of, scratch

DOWNLOAD_SECONDS = 300
NGINX_STREAM = "usr/lib/nginx/modules/ngx_stream_module.so"
TO_INSTALL = {
    "cc": "build-essential libnghttp2-dev libssl-dev",
    "chromium": "chromium",
    "taskset": "util-linux",
}
TO_UNPACK = {
    "caddy": ["caddy"],
    "haproxy": ["haproxy"],
    "nginx": ["nginx", "libnginx-mod-stream"],
    "systemd-socket-proxyd": ["systemd"],
}
"""With the libraries that the machine lacks."""


def require(programs: Sequence[str]) -> None:
    if not shutil.which(WAKEGATE):
        raise Failure(f"there is no {WAKEGATE}; use the Python that Wakegate is installed in")
    missing = [name for name in programs if not _is_here(name)]
    if packages := " ".join(TO_INSTALL[name] for name in missing if name in TO_INSTALL):
        raise Failure(f"cannot find {', '.join(missing)}; on Debian: apt-get install {packages}")
    if missing and not shutil.which("apt-get"):
        raise Failure(f"cannot find {', '.join(missing)}, and there is no apt-get to fetch it")
    for name in missing:
        _unpack(TO_UNPACK[name])


def path_of(program: str) -> str | None:
    return shutil.which(program, path=ENVIRONMENT["PATH"])


def nginx_stream_module() -> Path | None:
    files = (root / NGINX_STREAM for root in (Path("/"), UNPACKED))
    return next((file for file in files if file.exists()), None)


def _is_here(program: str) -> bool:
    return bool(path_of(program) and (program != "nginx" or nginx_stream_module()))


def _unpack(packages: Sequence[str]) -> None:
    simulation = ["apt-get", "install", "--simulate", "--no-install-recommends", *packages]
    steps = [line.split() for line in output_of(simulation).splitlines()]
    needed = sorted({*packages, *(step[1] for step in steps if step[:1] == ["Inst"])})
    print(f"Unpacking {', '.join(needed)} in {UNPACKED}...", file=sys.stderr)
    UNPACKED.mkdir(parents=True, exist_ok=True)
    with scratch() as folder:
        output_of(["env", f"--chdir={folder}", "apt-get", "download", *needed], DOWNLOAD_SECONDS)
        for package in folder.glob("*.deb"):
            output_of(["dpkg-deb", "--extract", str(package), str(UNPACKED)])
