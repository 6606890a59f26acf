"""Where a process begins that the gateway's supervisor has started."""

import logging
import socket
import sys
from pathlib import Path

from gateway.workers.board import Board
from gateway.workers.channel import VERSION, Channel
from wakegate import journald
from wakegate.logs import is_json, logging_as

log = logging.getLogger(__name__)


def main(role: str, version: str, descriptors: str, *arguments: str) -> None:
    if int(version) != VERSION:
        log.error("this version cannot work under the running gateway; restart that")
        sys.exit(1)
    memory, bell, *others = map(int, descriptors.split(","))
    board, sockets = Board(memory, bell), [socket.socket(fileno=other) for other in others]
    if role == "metrics":
        from gateway import metrics

        metrics.run(board, sockets)
    else:
        from gateway import daemon
        from gateway.access_log import LogStyle

        row, lock, *policyd = arguments
        mark = journald.mark(logging.INFO) if journald.takes_stderr() else ""
        style = LogStyle(is_json(), mark.encode())
        daemon.run(board, int(row), Channel(sockets[0]), Path(lock), policyd, style)


if __name__ == "__main__":
    with logging_as("gateway"):
        main(*sys.argv[1:])
