import gc
import subprocess
import sys
from contextlib import closing

import mujoco
import pytest
from pewam_control.sim.offscreen import Offscreen

_BALL = """<mujoco><visual><quality offsamples="0"/></visual>
<worldbody><geom size="0.1"/></worldbody></mujoco>"""


@pytest.mark.parametrize("closed", [True, False])
def test_a_screen_that_is_let_go_leaves_anothers_depth_alone(closed):
    model, view = mujoco.MjModel.from_xml_string(_BALL), mujoco.MjvCamera()
    view.distance = 1.0
    first = Offscreen(model, 32, 32)
    with closing(Offscreen(model, 32, 32)) as second:
        if closed:
            first.close()
        del first
        gc.collect()
        second.update(mujoco.MjData(model), model.qpos0, view)
        assert second.draw()[1][16, 16] == pytest.approx(0.9, abs=0.01)
        Offscreen(model, 32, 32).close()
        assert second.draw()[1][16, 16] == pytest.approx(0.9, abs=0.01)


def test_the_first_screen_does_not_keep_its_callers_locals():
    script = f"""
import gc, weakref, mujoco
from pewam_control.sim.offscreen import Offscreen

def draw():
    kept = set()
    Offscreen(mujoco.MjModel.from_xml_string({_BALL!r}), 32, 32).close()
    return weakref.ref(kept)

kept = draw()
gc.collect()
assert kept() is None
"""
    subprocess.run([sys.executable, "-c", script], check=True)
