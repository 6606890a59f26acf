"""Each module has `check(data)`, which raises at a fault, and `seeds()`, its sound inputs."""

NAMES = ("http1", "http2", "proxy", "hello", "control", "scanner")
