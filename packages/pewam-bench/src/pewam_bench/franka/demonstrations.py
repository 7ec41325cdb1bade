"""Each task's program, compiled from a rendered RGB-D recording of a hand.

The truth gives one thing: the box that a person would draw round each entity in the first frame.
"""

from functools import cache

from effect_perception.live import View
from effect_perception.recording import Camera, Prompt, Sam, compile_recording
from effect_spec import Program

from pewam_bench.benchmark import compiled_once
from pewam_bench.compiling import refusal_is_no_program
from pewam_bench.franka.tasks import TASKS, true_program
from pewam_bench.prompts import box_round
from pewam_bench.recordings.film import Film

__all__ = ["compiled_program"]

_sam = cache(Sam)


@compiled_once
def compiled_program(task: str, dev: bool) -> Program:
    """Development starts have recordings of their own. A failure counts against every episode."""
    sam = _sam()
    film = Film(true_program(task), seed=2 * list(TASKS).index(task) + dev)
    frames = list(film)
    view = View(frames[0], film.base_from_camera)
    prompts = {
        name: Prompt(box=box_round(film.truth(name)[0], view)) for name in film.program.entities
    }
    with refusal_is_no_program():
        camera = Camera(film.base_from_camera)
        return compile_recording(frames, prompts, camera, name=task, segmenter=sam).program
