"""A real JupyterLab on the loopback interface, and headless Chromium to drive it."""

import json
import os
import re
import secrets
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager

import nbformat
import pytest
from playwright.sync_api import expect, sync_playwright

PATIENCE = 180  # seconds; only a failing test waits that long

_SETTINGS = {
    "apputils-extension/notification": {"fetchNews": "false"},
    "notebook-extension/tracker": {"windowingMode": "none"},
    "docmanager-extension/plugin": {"autosave": False},
}


def kernel_environment(home):
    """Keeps Jupyter and IPython away from the user's own settings."""
    names = "JUPYTER_CONFIG_DIR JUPYTER_DATA_DIR JUPYTER_RUNTIME_DIR IPYTHONDIR"
    return {name: str(home / name.lower()) for name in names.split()}


@contextmanager
def chromium():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if not path:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not on PATH")
    expect.set_options(timeout=PATIENCE * 1000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, timeout=PATIENCE * 1000)
        yield browser
        browser.close()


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
        output = self.start(index)
        prompt = self.page.locator(".jp-Cell").nth(index).locator(".jp-InputPrompt")
        prompt.get_by_text(re.compile(r"\[\d+\]")).wait_for(state="attached")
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
