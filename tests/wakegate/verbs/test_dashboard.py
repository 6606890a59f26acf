import socket
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler

from tests.support.service import CLIENT_SECONDS


class OlderPolicyd(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.wfile.write(
            b"HTTP/1.1 404 Not Found\r\nContent-Type: application/problem+json\r\n\r\n"
            b'{"title": "Not Found", "status": 404, "detail": "Not Found"}'
        )


def test_a_policyd_from_before_the_dashboard_is_named_as_the_cause(wakegate):
    def answer():
        client, address = server.accept()
        with client:
            OlderPolicyd(client, address, None)

    with socket.create_server(("127.0.0.1", 0)) as server, ThreadPoolExecutor() as pool:
        server.settimeout(CLIENT_SECONDS)
        pool.submit(answer)
        url = f"http://127.0.0.1:{server.getsockname()[1]}"
        env = wakegate.env | {"WAKEGATE_URL": url, "WAKEGATE_TOKEN": "wg_any"}
        done = wakegate.cli("dashboard", env=env, code=1)
    assert "policyd is older than this command" in done.stderr and not done.stdout
