from fastapi import FastAPI

from policyd.api.parts import Parts
from policyd.api.session_routes import add_session_routes


def add_dashboard_routes(app: FastAPI, parts: Parts) -> None:
    add_session_routes(app, parts)
