"""What the demo shows and says. Every figure in it is measured as it runs."""

import shlex
import shutil
import sys
import time
from pathlib import Path

import psutil

from wakegate import wake_words
from wakegate.client import Document
from wakegate.demo.stage import IDLE_SECONDS, PATIENCE_SECONDS, Stage
from wakegate.failures import Failure
from wakegate.sentences import STATE_STYLES, sentence
from wakegate.terminal import paint, printable, progress

POLL_SECONDS = 0.1
BAR_WIDTH = 20
RECORD_SECONDS = 2
_MARGIN = " " * 10
_PHASES = {
    "admission": "deciding to start the app",
    "start": "making its process",
    "readiness": "the app's own start",
    "release": "letting the request go on",
}


def tell(stage: Stage) -> None:
    _step(stage.service()["state"], "The app has no process. Only the gateway is listening.")
    _step("waking", "GET / arrives. The gateway holds it while the app starts.")
    cold, warm = stage.visit(), stage.visit()
    service = stage.service()
    (copy,) = service["copies"]
    _step(service["state"], f"200 OK after {paint(f'{cold:.1f} ms', 'bold')}:")
    app = psutil.Process(copy["runtime"]["pid"])
    memory_mb = app.memory_info().rss >> 20
    _print_breakdown(cold, _recorded_phases(stage))
    again = paint(f"{warm:.1f} ms", "bold")
    _say(f"{_MARGIN}The same request again, now that it is awake: {again}.")
    _say(f"{_MARGIN}The app is process {app.pid}, and uses {memory_mb} MiB.")
    _await_sleep(stage)
    _step("asleep", f"After {IDLE_SECONDS} s with no traffic, process {app.pid} is gone.")


def invite(stage: Stage) -> None:
    _say(f"\n{paint('Your turn.', 'bold')} Open {paint(f'http://{stage.address}', 'cyan')}", "")
    _say(", or in another terminal:\n")
    wakegate = _how_to_call_us()
    for line in (
        f"export WAKEGATE_STATE_DIR={shlex.quote(str(stage.state.path))}",
        f"curl -I http://{stage.address}",
        *(
            f"{wakegate} {rest}"
            for rest in ("status", "why app", "dashboard", "hold app -- sleep 10")
        ),
    ):
        _say(f"  {printable(line)}")
    _say(f"\nThe {paint('dashboard', 'bold')} shows each wake. This link signs you in:\n")
    _say(f"  {paint(stage.client.link()['url'], 'cyan')}")
    _say(paint("\nCtrl-C ends the demo, and removes all that it made.\n", "dim"))


def watch(stage: Stage) -> None:
    """Reports wakes and sleeps until interrupted."""
    told: str | None = "asleep"
    with progress() as line:
        while True:
            service = stage.service()
            mark, text = _news(service)
            if mark and mark != told:
                told = mark
                line.erase()
                _step(service["state"], f"{paint(time.strftime('%T'), 'dim')}  {text}")
            line.show(service["why"])
            time.sleep(POLL_SECONDS)


def suggest() -> None:
    _say(f"\n{paint('Next', 'bold')}, with a program of your own in place of this one:\n")
    _say(f"  {_how_to_call_us()} run --listen 127.0.0.1:8080 --idle 5m -- \\")
    _say("      python3 -m http.server --bind 127.0.0.1 {port}")


def _news(service: Document) -> tuple[str | None, str]:
    """What to say of a settled service, and a mark that differs when there is news."""
    state = service["state"]
    if state == "awake":
        copy, wake = service["copies"][0], service["last_wake"]
        how = ""
        if wake:  # None after a restart of policyd.
            how = f" in {wake_words.took(wake['seconds'])}, woken by {wake_words.cause(wake)}"
        return copy["id"], printable(f"Process {copy['runtime']['pid']} started{how}.")
    text = "The process is gone." if state == "asleep" else sentence(service)
    return None if state in ("waking", "draining") else state, text


def _recorded_phases(stage: Stage) -> Document:
    """The last of them comes with the gateway's next report."""
    deadline = time.monotonic() + RECORD_SECONDS
    while True:
        phases: Document = stage.service()["last_wake"]["phases"]
        if phases["release"] is not None or time.monotonic() > deadline:
            return phases
        time.sleep(POLL_SECONDS)


def _print_breakdown(total_ms: float, phases: Document) -> None:
    parts: dict[str, float] = {
        f"{name}: {text}": 1000 * (phases[name] or 0) for name, text in _PHASES.items()
    }
    parts["the request and its reply"] = max(total_ms - sum(parts.values()), 0)
    width = max(map(len, parts))
    block = "█" if sys.stdout.encoding == "utf-8" else "#"
    for label, ms in parts.items():
        bar = paint(block * round(BAR_WIDTH * ms / total_ms), "yellow")
        _say(f"{_MARGIN}{ms:6.1f} ms  {label:<{width}} {bar}".rstrip())


def _await_sleep(stage: Stage) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    with progress() as line:
        while (service := stage.service())["state"] != "asleep":
            if time.monotonic() > deadline:
                raise Failure(f"the demo's app did not sleep; {sentence(service)}")
            line.show(service["why"])
            time.sleep(POLL_SECONDS)


def _how_to_call_us() -> str:
    """`make demo` runs a `wakegate` that is not on the PATH."""
    script = Path(sys.argv[0]).absolute()
    if script.name != "wakegate":
        return printable(shlex.join([sys.executable, "-m", "wakegate"]))
    return (
        "wakegate"
        if shutil.which("wakegate") == str(script)
        else printable(shlex.quote(str(script)))
    )


def _step(state: str, text: str) -> None:
    _say(f"  {paint(state.ljust(len(_MARGIN) - 3), STATE_STYLES[state])} {text}")


def _say(text: str, end: str = "\n") -> None:
    print(text, end=end, flush=True)
