"""Runs a model outside Python, for devices.py and the tests: from C, under emulation, and in Chromium."""

from __future__ import annotations

import base64
import contextlib
import functools
import http.server
import shutil
import subprocess
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from selenium.webdriver import Chrome

BUILD = Path(__file__).resolve().parent.parent / "build"
WEB = BUILD / "web"
EMULATORS = {"aarch64-linux-gnu": "qemu-aarch64", "arm-linux-gnueabihf": "qemu-arm"}
# How far a sentence's score may lie from Python's.
TOLERANCES = {"float32": 1e-3, "int8": 0.05}


def emulator(target: str) -> tuple[str, ...]:
    """The start of a command that runs a program which was built for `target`."""
    return (EMULATORS[target], "-L", f"/usr/{target}")


@dataclass(frozen=True)
class Probe:
    """probe.c, linked with the library of `make runtime`, or of `make runtime TARGET=...`."""

    command: tuple[str | Path, ...]

    @classmethod
    def build(cls, folder: Path, target: str | None = None) -> Probe:
        runtime = BUILD / (f"runtime-{target}" if target else "runtime")
        program = folder / f"probe-{target or 'native'}"
        compiler = f"{target}-gcc" if target else "cc"
        flags = ["-std=c99", "-O2", "-Wall", "-Wextra", "-pedantic", "-Werror", f"-I{runtime}/include"]
        libraries = [f"-L{runtime}/lib", f"-Wl,-rpath,{runtime}/lib", "-llightkern"]
        subprocess.run(
            [compiler, *flags, Path(__file__).with_name("probe.c"), *libraries, "-o", program], check=True
        )
        return cls((*emulator(target), program) if target else (program,))

    def run(self, *arguments: str | Path, lines: Sequence[str] = ("",)) -> list[float]:
        return [float(number) for number in self.output(*arguments, lines=lines).split()]

    def output(self, *arguments: str | Path, lines: Sequence[str]) -> str:
        text = "".join(f"{line}\n" for line in lines).encode().replace(b"\0", b"\xc0\x80")
        output = subprocess.run([*self.command, *arguments], input=text, stdout=subprocess.PIPE, check=True)
        return output.stdout.decode()


@contextlib.contextmanager
def served(folder: Path) -> Iterator[str]:
    """The address of `folder`, served on loopback."""

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *_: Any) -> None:
            pass

    handler = functools.partial(Handler, directory=folder)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/"
        finally:
            server.shutdown()


def chromium(width: int = 360, height: int = 740, pixel_ratio: int = 1) -> Chrome:
    """A headless browser with a phone's screen. Use it in a `with`."""
    from selenium import webdriver

    browser, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not browser or not driver:
        raise RuntimeError("this needs chromium and chromedriver: apt install chromium chromium-driver")
    options = webdriver.ChromeOptions()
    options.binary_location = browser
    # Chromium's sandbox cannot start as root, as in CI. No name resolves, so it reaches only our server.
    for flag in ("headless", "no-sandbox", "disable-dev-shm-usage", "no-proxy-server"):
        options.add_argument(f"--{flag}")
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
    metrics = {"width": width, "height": height, "pixelRatio": pixel_ratio, "touch": False}
    options.add_experimental_option("mobileEmulation", {"deviceMetrics": metrics})
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    session = webdriver.Chrome(options, webdriver.ChromeService(driver))
    session.set_script_timeout(300)
    return session


def run_in_page(browser: Chrome, body: str, model: Path, *values: object) -> Any:
    """The result of an async function's `body`, which sees `openModel`, the model's `bytes` and `values`."""
    script = f"""
        const [encoded, values] = arguments;
        const bytes = Uint8Array.from(atob(encoded), (character) => character.charCodeAt(0));
        return import("./lightkern.js").then(async ({{ openModel }}) => {{ {body} }});
    """
    return browser.execute_script(script, base64.b64encode(model.read_bytes()).decode(), values)


def scores_in_page(browser: Chrome, model: Path, precision: str, lines: Sequence[str]) -> list[float]:
    body = """
        const model = await openModel(bytes, { precision: values[0] });
        return values[1].map((line) => model.score(line));
    """
    return list(run_in_page(browser, body, model, precision, lines))


def wait_for_text(browser: Chrome, element: str, text: str) -> None:
    from selenium.webdriver.support.wait import WebDriverWait

    wait = WebDriverWait(browser, 30, poll_frequency=0.05)
    wait.until(lambda _: text in browser.find_element("id", element).text, f"#{element} never said {text!r}")
