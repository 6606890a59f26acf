import socket
import time

from wakegate.daemon import FEED_AGAIN_SECONDS, Manager


def test_a_manager_that_reads_nothing_is_not_waited_for_but_soon_fed_again(monkeypatch):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as deaf:
        deaf.bind("")
        monkeypatch.setenv("NOTIFY_SOCKET", "@" + deaf.getsockname()[1:].decode())
        monkeypatch.setenv("WATCHDOG_USEC", str(3600 * 10**6))
        manager = Manager()
        while manager.notify("STATUS=filling the queue", seconds=0):
            pass
        manager.feed_watchdog()
    assert manager.watchdog_due <= time.monotonic() + FEED_AGAIN_SECONDS
