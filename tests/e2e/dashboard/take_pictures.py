"""Takes the pictures in docs/, of real daemons after five minutes of requests from curl.

python -m tests.e2e.dashboard.take_pictures
"""

import random
import subprocess
import time
from contextlib import closing
from pathlib import Path

from tests.e2e.dashboard.visitor import launched
from tests.support.installation import Installation

DOCS = Path(__file__).parents[3] / "docs"
SECONDS = 300
VISITS = {  # Each service's request, and the mean time between two of them.
    "api": ("GET /health", 1),
    "blog": ("GET /feed.xml", 45),
    "docs": ("GET /guide/install", 30),
    "shop": ("GET /cart", 35),
    "webhooks": ("POST /hooks/push", 80),
}


def declare(wakegate):
    keys = {"idle": {"idle_seconds": 10}, "memory_mb": 512}
    wakegate.add("shop-db", protocol="tcp", **keys)
    for name in VISITS:
        wakegate.add(name, hosts=[f"{name}.example.com"], **keys)
    wakegate.config["services"]["shop"]["depends_on"] = ["shop-db"]


def visit(wakegate, name, request):
    method, path = request.split()
    curl = ["curl", "-fsS", "--noproxy", "*", "-X", method, "-H", f"Host: {name}.example.com"]
    url = f"http://127.0.0.1:{wakegate.port}{path}"
    subprocess.run([*curl, url], check=True, stdout=subprocess.DEVNULL)


def send_traffic(wakegate):
    chance = random.Random(4)
    for _ in range(SECONDS):
        for name, (request, period) in VISITS.items():
            if chance.random() < 1 / period:
                visit(wakegate, name, request)
        time.sleep(1)


def photograph(wakegate, browser):
    page = browser.new_page(viewport={"width": 1240, "height": 1020})
    page.goto(wakegate.cli("dashboard").stdout.strip())
    page.get_by_role("button", name="5 min", exact=True).click()
    visit(wakegate, "api", "GET /health")
    visit(wakegate, "shop", "GET /cart")
    visit(wakegate, "shop", "POST /checkout")
    time.sleep(2)
    page.locator("[data-service=shop] button").click()
    page.locator(".waterfall").first.wait_for()
    page.mouse.move(0, 0)
    page.screenshot(path=DOCS / "dashboard.png", animations="disabled")
    page.emulate_media(color_scheme="dark")
    page.get_by_role("link", name="shop", exact=True).click()
    page.get_by_role("timer").wait_for()
    page.locator(".waterfall").first.wait_for()
    page.screenshot(path=DOCS / "dashboard-service.png", animations="disabled")


if __name__ == "__main__":
    with closing(Installation()) as installation, launched("--disable-lcd-text") as chromium:
        declare(installation)
        installation.run()
        send_traffic(installation)
        photograph(installation, chromium)
    subprocess.run(["optipng", "-quiet", *DOCS.glob("dashboard*.png")], check=True)
