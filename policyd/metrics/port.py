from policyd.api.parts import Parts


async def serve_metrics(parts: Parts) -> None:
    pass
