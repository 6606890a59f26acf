from policyd.projects.projects import Projects


class History:
    def __init__(self, projects: Projects) -> None:
        pass

    async def run(self) -> None:
        pass
