"""The real click window, on a display and in a process of its own."""

import json
import shutil
import subprocess
import sys

import pytest

pytest.importorskip("tkinter", reason="needs a Python with Tk")
pytest.importorskip("cv2", reason="needs the video extra")

USER = """
import json, pathlib, tkinter
import numpy as np
from effect_perception.camera import Image
from effect_perception.cli.prompts import ask_for_prompts

def act(root):
    _, name, canvas = root.winfo_children()
    root.update()
    for text, start, end in ("cup", (10, 20), (11, 21)), ("red box", (700, 300), (600, 900)):
        name.delete(0, "end")
        name.insert(0, text)
        canvas.event_generate("<ButtonPress-1>", x=start[0], y=start[1])
        canvas.event_generate("<ButtonRelease-1>", x=end[0], y=end[1])
    root.event_generate("<Return>")

mainloop = tkinter.Tk.mainloop
tkinter.Tk.mainloop = lambda root: (root.after(0, act, root), mainloop(root))
first = Image(np.zeros((1080, 1920, 3), np.uint8), 0)
prompts = ask_for_prompts(first, pathlib.Path("first.png"))
print(json.dumps({name: prompt.pixels().tolist() for name, prompt in prompts.items()}))
"""


@pytest.mark.skipif(not shutil.which("xvfb-run"), reason="needs xvfb")
def test_clicks_and_drags_are_in_the_recordings_own_pixels(tmp_path):
    command = ["xvfb-run", "--auto-servernum", sys.executable, "-c", USER]
    said = subprocess.check_output(command, cwd=tmp_path, stderr=subprocess.STDOUT, timeout=60)
    again, prompts = said.decode().splitlines()
    assert json.loads(prompts) == {"cup": [[20, 40]], "red box": [[1200, 600], [1400, 1078]]}
    assert again.endswith("--click cup 20 40 --box 'red box' 1200 600 1400 1078")
