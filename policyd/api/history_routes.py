from fastapi import FastAPI

from policyd.api.parts import Parts


def add_history_routes(app: FastAPI, parts: Parts) -> None:
    pass
