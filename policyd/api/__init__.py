"""The REST API, on api.sock and on TCP."""

import importlib

from pydantic import BaseModel

# FastAPI defines the models of OpenAPI as it is imported. Built, they take 2 MiB that only
# /openapi.json has a use for.
BaseModel.model_config["defer_build"] = True
try:
    importlib.import_module("fastapi")
finally:
    del BaseModel.model_config["defer_build"]
