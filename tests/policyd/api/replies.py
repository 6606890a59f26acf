async def rest_of(client):
    """All that comes until the server closes."""
    return b"".join([chunk async for chunk in client])
