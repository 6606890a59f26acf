"""Somebody who uses the dashboard in Chromium."""

from contextlib import contextmanager

from tests.support.needs import lacking, require

try:
    import playwright.sync_api as playwright
except ImportError:
    playwright = None

BACKSTOP_MS = 30_000
LOOPBACK_ONLY = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@contextmanager
def launched(*flags):
    chromium = require("chromium")
    if not playwright:
        lacking("playwright is not installed")
    playwright.expect.set_options(timeout=BACKSTOP_MS)
    with (
        playwright.sync_playwright() as driver,
        driver.chromium.launch(executable_path=chromium, args=[*LOOPBACK_ONLY, *flags]) as browser,
    ):
        yield browser


def expect(subject):
    return playwright.expect(subject)


class Visitor:
    def __init__(self, wakegate, context):
        self.page = context.new_page()
        self.errors = []
        self._wakegate = wakegate
        self._failures = []
        self.page.on("pageerror", lambda error: self.errors.append(error.stack))
        self.page.on("console", self._note)

    def expects_failed_requests(self, *causes):
        """Chromium logs each as an error, with its status or the name of its network error."""
        self._failures += map(str, causes)

    def link(self, token=None):
        env = self._wakegate.env | ({"WAKEGATE_TOKEN": token["secret"]} if token else {})
        return self._wakegate.cli("dashboard", env=env).stdout.strip()

    def signs_in(self, place="", token=None):
        self.page.goto(self.link(token))
        expect(self.button("Sign out")).to_be_visible()
        self.goes_to(place)
        return self.page

    def goes_to(self, place):
        self.page.evaluate("place => { location.hash = `#/${place}` }", place)

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def field(self, label):
        return self.page.get_by_label(label, exact=True)

    def card(self, title):
        return self.page.get_by_role("region", name=title, exact=True)

    def confirms(self, verb):
        self.page.get_by_role("dialog").get_by_role("button", name=verb).click()

    def _note(self, message):
        failed = message.text.startswith("Failed to load resource")
        foreseen = failed and any(cause in message.text for cause in self._failures)
        if message.type == "error" and not foreseen:
            self.errors.append(f"{message.text} ({message.location['url']})")
