"""Meta-World's classes, without their `-v3`. Failures may be studied only in `STUDIED`."""

__all__ = ["ALL", "GENERATED", "ML10_TEST", "ML45_TEST", "STUDIED"]

ML10_TEST = ("drawer-open", "door-close", "shelf-place", "sweep-into", "lever-pull")
ML45_TEST = ("bin-picking", "box-close", "hand-insert", "door-lock", "door-unlock")
STUDIED = (
    "assembly",
    "basketball",
    "button-press",
    "button-press-topdown",
    "button-press-topdown-wall",
    "button-press-wall",
    "coffee-button",
    "coffee-pull",
    "coffee-push",
    "dial-turn",
    "disassemble",
    "door-open",
    "drawer-close",
    "faucet-close",
    "faucet-open",
    "hammer",
    "handle-press",
    "handle-press-side",
    "handle-pull",
    "handle-pull-side",
    "peg-insert-side",
    "peg-unplug-side",
    "pick-out-of-hole",
    "pick-place",
    "pick-place-wall",
    "plate-slide",
    "plate-slide-back",
    "plate-slide-back-side",
    "plate-slide-side",
    "push",
    "push-back",
    "push-wall",
    "reach",
    "reach-wall",
    "soccer",
    "stick-pull",
    "stick-push",
    "sweep",
    "window-close",
    "window-open",
)
ALL = tuple(sorted(STUDIED + ML10_TEST + ML45_TEST))
GENERATED = tuple(
    f"{kind}-{number}"
    for kind in ("dial", "crank", "flap", "slider", "plain", "handled")
    for number in range(20)
)
"""Drawn by `pewam_bench.metaworld.generated`. They may be studied with `--dev`."""
