"""Compiles the hot path. All else about the package is in pyproject.toml."""

import os

from Cython.Build import cythonize
from setuptools import Extension, setup

FLAGS = os.environ.get("WAKEGATE_CFLAGS", "-O3 -g0 -fno-plt").split()  # fuzz/ has its own.
BUILD = {"include_dirs": ["."], "libraries": ["dl"], "extra_compile_args": FLAGS}
PACKAGES = ("protocols", "gateway", "policyd")
# Plain Python, with its C types in a .pxd beside it.
PLAIN = ("gateway/gate.py", "gateway/guard.py", "gateway/ignoring.py", "gateway/router.py")
SOURCES = (*(f"{package}/**/*.pyx" for package in PACKAGES), *PLAIN)
DIRECTIVES = {"language_level": 3, "auto_pickle": False, "annotation_typing": False}

setup(
    ext_modules=cythonize(
        [Extension("*", [source], **BUILD) for source in SOURCES],
        build_dir="build/cython",
        compiler_directives=DIRECTIVES,
    ),
    options={"build_ext": {"parallel": os.cpu_count()}},
)
