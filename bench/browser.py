"""The dashboard in a real Chromium."""

from collections.abc import Callable
from dataclasses import dataclass

from playwright.sync_api import Browser, Error, Request, sync_playwright

from bench.failure import Failure
from bench.packages import path_of
from bench.programs import LOOPBACK, PATIENCE_SECONDS

OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--no-proxy-server",
    f"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE {LOOPBACK}",
]
# Playwright's own waiting looks only now and then, which would be counted.
UNTIL_PAINTED = """async ([selector, patience]) => {
    const frame = () => new Promise(requestAnimationFrame);
    while (!document.querySelector(selector)) {
        if (performance.now() > patience) throw new Error(`there is no ${selector}`);
        await frame();
    }
    await frame();
    return performance.now();
}"""


@dataclass
class Visit:
    milliseconds: float
    gets: dict[str, dict[str, str]]
    """What it asked of the API: the headers, by address."""


def visit_overview(link: Callable[[], str], services: int, rounds: int) -> list[Visit]:
    chromium = path_of("chromium")
    try:
        with (
            sync_playwright() as playwright,
            playwright.chromium.launch(executable_path=chromium, args=OFFLINE) as browser,
        ):
            return [_visit(browser, link(), services) for _ in range(rounds)]
    except Error as error:
        raise Failure(f"Chromium did not show the overview: {error.message}") from None


def _visit(browser: Browser, link: str, services: int) -> Visit:
    with browser.new_context() as context:
        page, requests = context.new_page(), list[Request]()
        page.on("request", lambda request: requests.append(request))
        page.goto(link, wait_until="commit")
        wanted = f'[data-services="{services}"]', 1000 * PATIENCE_SECONDS
        milliseconds = page.evaluate(UNTIL_PAINTED, list(wanted))
        gets = (each for each in requests if each.method == "GET" and "/api/" in each.url)
        return Visit(milliseconds, {each.url: each.headers for each in gets})
