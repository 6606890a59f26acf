from policyd.api.listeners import Listeners
from policyd.projects.projects import Projects
from policyd.tokens import Tokens


class Door:
    def __init__(self, projects: Projects, tokens: Tokens, listeners: Listeners) -> None:
        pass

    async def run(self) -> None:
        pass
