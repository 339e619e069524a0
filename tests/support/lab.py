"""A real JupyterLab on the loopback interface, and headless browsers to drive it."""

import json
import os
import re
import secrets
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager

import nbformat
import pytest
from playwright.sync_api import expect, sync_playwright

PATIENCE = 180  # seconds; only a failing test waits that long

_PROGRAMS = {"chromium": ("chromium", "chromium-browser"), "firefox": ("firefox-esr", "firefox")}
_COUNT = "jupyterapp.shell.currentWidget.content.widgets[index].model.executionCount"
_SETTINGS = {
    "apputils-extension/notification": {"fetchNews": "false"},
    "notebook-extension/tracker": {"windowingMode": "none"},
    "docmanager-extension/plugin": {"autosave": False},
}


def kernel_environment(home):
    """Keeps Jupyter, IPython and the journals away from the user's own settings."""
    names = "JUPYTER_CONFIG_DIR JUPYTER_DATA_DIR JUPYTER_RUNTIME_DIR IPYTHONDIR SCHEDTREE_STATE"
    return {name: str(home / name.lower()) for name in names.split()}


def program(*names):
    """The first that is installed. Without one the test is skipped, except under CI."""
    if not (path := next(filter(None, map(shutil.which, names)), None)):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{names[0]} is not on PATH")
    return path


@contextmanager
def browsers():
    """Gives a function that starts "chromium" or "firefox", as the system has them."""
    expect.set_options(timeout=PATIENCE * 1000)
    with sync_playwright() as playwright, ExitStack() as started:

        def launch(name):
            options = {"executable_path": program(*_PROGRAMS[name]), "timeout": PATIENCE * 1000}
            if name == "firefox":  # the stock browser speaks WebDriver BiDi
                options["channel"] = "moz-firefox"
            return started.enter_context(getattr(playwright, name).launch(**options))

        yield launch


class Lab:
    def __init__(self, browser, url, token, folder):
        self.browser, self.url, self.token, self.folder = browser, url, token, folder
        self.foreign_requests = []
        self.page = None

    def open(self, name, cells=None, size=(1400, 1100)):
        """Open a notebook of the served folder, after writing it if `cells` gives its code."""
        if cells is not None:
            notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code) for code in cells])
            notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
            nbformat.write(notebook, self.folder / name)
        self.page = page = self.browser.new_page(viewport={"width": size[0], "height": size[1]})
        page.set_default_timeout(PATIENCE * 1000)
        if self.browser.browser_type.name == "chromium":
            page.route(lambda url: not url.startswith(self.url), self._refuse)
        page.goto(f"{self.url}doc/tree/{name}?token={self.token}&reset")
        page.wait_for_function(
            """() => {
              const panel = window.jupyterapp?.shell.currentWidget;
              const kernel = panel?.sessionContext?.session?.kernel;
              return panel?.isRevealed && kernel?.connectionStatus === "connected" && kernel.status === "idle";
            }"""
        )
        return page

    def command(self, name, **arguments):
        """Start one of JupyterLab's commands."""
        self.page.evaluate(
            "([name, args]) => void jupyterapp.commands.execute(name, args)", [name, arguments]
        )

    def start(self, index):
        """Start running a cell. Returns its output area."""
        self.page.evaluate("index => jupyterapp.shell.currentWidget.content.activeCellIndex = index", index)
        self.command("notebook:run-cell")
        return self.page.locator(".jp-Cell").nth(index).locator(".jp-OutputArea")

    def run(self, index):
        old = self.page.evaluate(f"index => {_COUNT}", index)
        output = self.start(index)
        self.page.wait_for_function(f"([index, old]) => ![null, old].includes({_COUNT})", arg=[index, old])
        return output

    def _refuse(self, route):
        self.foreign_requests.append(route.request.url)
        route.abort()


@contextmanager
def jupyterlab(browser, home):
    """Serves `home/notebooks`."""
    folder, token, environment = home / "notebooks", secrets.token_hex(), kernel_environment(home)
    folder.mkdir(exist_ok=True)
    for name, values in _SETTINGS.items():
        path = home / f"jupyter_config_dir/lab/user-settings/@jupyterlab/{name}.jupyterlab-settings"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(values))
    options = [
        *("--no-browser", "--allow-root", "--expose-app-in-browser", "--ip=127.0.0.1", "--port=0"),
        f"--IdentityProvider.token={token}",
        "--LabApp.extension_manager=readonly",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    ]
    with open(home / "server.log", "w") as log:
        command = [sys.executable, "-m", "jupyterlab", *options]
        server = subprocess.Popen(command, cwd=folder, env=os.environ | environment, stdout=log, stderr=log)
    try:
        yield Lab(browser, _address(server, home), token, folder)
    finally:
        server.terminate()
        server.wait(PATIENCE)


def _address(server, home):
    def announced():
        log = (home / "server.log").read_text()
        assert server.poll() is None, log
        return re.search(r"(http://127\.0\.0\.1:[1-9]\d*/)lab", log)

    return wait_until(announced)[1]


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return result
