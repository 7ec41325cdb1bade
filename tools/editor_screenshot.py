"""Take docs/media/editor.png: the cup, edited and then run by the shipped model. Needs chromium."""

import re
import shutil
import subprocess
import sys
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image
from playwright.sync_api import sync_playwright
from workspace import ROOT

_CAMERA = "initialCameraPosition=1.75,-0.65,0.85&initialCameraLookAt=0.36,0,0.31"


def _picture(url: str) -> bytes:
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1280, "height": 760})
        page.set_default_timeout(120_000)
        page.goto(f"{url}/?fixedDpr=1&{_CAMERA}")
        page.add_style_tag(content="[role=alert] { display: none }")  # about software rendering
        page.get_by_text("Angle (°)").locator("xpath=following::input[1]").fill("-45")
        page.get_by_text("= -45").wait_for()
        for label in ("Turn grasp", "Save", "Run in the simulator"):
            page.get_by_role("button", name=label).click()
        page.get_by_text("terminal error").wait_for()
        page.wait_for_timeout(3000)
        return page.screenshot()


def main() -> None:
    command = [str(Path(sys.executable).with_name("pewam-edit")), "cup.json", "--no-browser"]
    with TemporaryDirectory() as folder:
        shutil.copy(ROOT / "examples/cup.json", folder)
        with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as editor:
            try:
                line = editor.stdout.readline() if editor.stdout else ""
                picture = _picture(re.findall(r"http\S+", line)[0])
            finally:
                editor.terminate()
    Image.open(BytesIO(picture)).convert("RGB").save(ROOT / "docs/media/editor.png", optimize=True)


if __name__ == "__main__":
    main()
