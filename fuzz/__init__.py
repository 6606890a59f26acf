"""Feeds our parsers damaged input, under sanitizers. README.md tells how."""
