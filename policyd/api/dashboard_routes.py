from fastapi import FastAPI

from policyd.api.parts import Parts


def add_dashboard_routes(app: FastAPI, parts: Parts) -> None:
    pass
