"""Take the README's picture: `python -m tests.browser.screenshot`."""

import tempfile

from tests.browser.lab import Lab, Server, launch
from tests.tools import ROOT

CELL = """import snnkit as sk
race = sk.widgets.SurrogateComparison(slope=3); race.step(150); race"""

if __name__ == "__main__":
    with launch() as browser, tempfile.TemporaryDirectory() as folder:
        server = Server(folder)
        try:
            lab = Lab(server, browser, viewport={"width": 1180, "height": 830})
            page = lab.open([CELL], name="workbench.ipynb")
            lab.command("application:toggle-left-area")
            lab.run_all()
            page.wait_for_selector(".snnkit svg")
            lab.command("docmanager:save")
            page.wait_for_timeout(3000)
            page.screenshot(path=ROOT / "docs" / "images" / "workbench.png")
            lab.close()
        finally:
            server.stop()
