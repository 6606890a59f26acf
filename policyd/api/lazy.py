"""Routes and views that are built at their first use, which takes a few milliseconds.

Most installations call few of them, and all together take 5 MiB. Their code is imported at the
start all the same, so that an upgrade of the files cannot mix two versions in one policyd.
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from fastapi.routing import APIRoute
from pydantic import BaseModel, ConfigDict
from starlette.routing import compile_path


class View(BaseModel):
    model_config = ConfigDict(defer_build=True)


class LazyRoute(APIRoute):
    """Until its path matches, the router asks for nothing but `path_regex`."""

    def __init__(self, path: str, endpoint: Callable[..., Any], **options: Any) -> None:
        self.path_regex, _, _ = compile_path(path)
        self._build = partial(super().__init__, path, endpoint, **options)

    def __getattr__(self, name: str) -> Any:
        if build := vars(self).pop("_build", None):
            with _hidden("pydantic.v1"):  # FastAPI would load its 3 MiB, only to refuse its models.
                build()
        return object.__getattribute__(self, name)


@contextmanager
def _hidden(module: str) -> Iterator[None]:
    """Unless it is loaded already, importing it fails meanwhile."""
    modules: dict[str, Any] = sys.modules
    modules.setdefault(module, None)
    try:
        yield
    finally:
        if modules[module] is None:
            del modules[module]
