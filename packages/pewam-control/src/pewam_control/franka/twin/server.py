"""The simulator's process. Each public method of `Server` is a call that `Twin` can make."""

import select
import sys
import time
from typing import Any

import effect_spec
import numpy as np
from franky_sim import SimulationServer

from pewam_control.franka.child import answer
from pewam_control.franka.twin.arm_link import ArmLink
from pewam_control.franka.twin.hand_link import HandLink
from pewam_control.franka.twin.world import World
from pewam_control.geometry import Array, norm
from pewam_control.protocols import STEP_S

__all__ = ["Server"]

_TICK_S = 0.001
_CRAWL_S = 0.02
"""The wall time of a tick once the clock is held: a full stop would break the link."""
_SHOVE_TICKS = 200
_ADDRESSES = [f"127.0.0.{host}" for host in range(1, 255)]


class Server:
    def start(
        self,
        program: Any,
        offsets: dict[str, list[float]],
        joints: list[float],
        real_time: bool,
        gripper_delay: float,
    ) -> str:
        """Returns its address: the first on loopback that no other twin has."""
        shifts = {name: np.array(offset) for name, offset in offsets.items()}
        self._world = world = World(effect_spec.from_dict(program), shifts, joints)
        self._server = SimulationServer(world.simulator, hostname_candidates=_ADDRESSES)
        self._server.init()
        world.attach()
        self._robot = self._server.robot_servers[0]
        self._arm = ArmLink(self._robot, world)
        self._hand = HandLink(self._robot.gripper_server, world.robot, self.time, gripper_delay)
        self._real_time, self._ticks, self._held_at = real_time, 0, np.inf
        self._shove: list[tuple[int, Array]] = []
        self._poses: list[Array] = []
        self._history: list[tuple[Array, Array, object, object]] = []
        self._start = world.data.qpos.copy()
        return str(self._robot.hostname)

    def reset(self) -> None:
        """Back to the start, with no fault. The clock runs on."""
        self._world.place(self._start)
        self._arm.reset()
        self._hand.reset()
        self._poses, self._history = [], []
        self._tick()

    def time(self) -> float:
        return self._ticks * _TICK_S

    def keypoints(self) -> Array:
        return self._world.bodies.keypoints(self._world.data)

    def snapshot(self, hold_after: float) -> dict[str, Any]:
        self.hold(self.time() + hold_after)
        return {"time": self.time(), "qpos": self._world.data.qpos}

    def hold(self, moment: float) -> None:
        """Crawl from this moment on, so that slow drawing does not age the robot's view."""
        self._held_at = moment

    def status(self) -> dict[str, Any]:
        return {
            "moving": self._arm.moving,
            "motions": self._arm.motions,
            "gripper_commands": self._hand.commands,
            "gripper_stops": self._hand.stops,
            "grip_force": self._hand.force,
            "thresholds": self._arm.thresholds,
            "opening": self._world.robot.hand_width,
            "position": self._world.hand()[:3],
            "rotation": self._world.hand()[3:].reshape(3, 3),
        }

    def history(self) -> dict[str, Any]:
        """Each step's keypoints, the entities that the robot touched, and all contacts."""
        keypoints, touched, touches, held = zip(*self._history, strict=True)
        return {"keypoints": keypoints, "touched": touched, "touches": touches, "held": held}

    def extremes(self) -> dict[str, Any]:
        """Over every millisecond so far, from MuJoCo's own poses and not the protocol's."""
        poses = np.array(self._poses)
        changes = np.diff(poses, axis=0) / _TICK_S
        return {
            "low": poses[:, :3].min(0),
            "high": poses[:, :3].max(0),
            "speed": float(norm(changes[:, :3]).max()),
            "turn_speed": float(norm(changes[:, 3:]).max() / np.sqrt(2)),
        }

    def travel(self, since: float) -> dict[str, float]:
        """The hand's speed at that moment, and the farthest that it has since been from there."""
        places = np.array(self._poses[round(since / _TICK_S) - self._ticks - 2 :])[:, :3]
        return {
            "speed": float(norm(places[1] - places[0]) / _TICK_S),
            "farthest": float(norm(places[1:] - places[1]).max()),
        }

    def weigh(self, entity: int, kg: float) -> None:
        """Change an entity's mass. The robot is not told."""
        self._world.weigh(self._world.bodies.ids[entity], kg)

    def inject(self, fault: str) -> None:
        """Returns once the states that show it have been sent."""
        if fault == "no hand":
            self._robot.gripper_server.reset_state()
            self._robot.gripper_server.cleanup()
            self._robot.gripper_server.process_commands = lambda: None
        elif fault == "hand jammed":
            self._hand.jammed = True
        elif fault == "hand heeds stop":
            self._hand.heeds_stop = True
        elif fault == "hand lost":
            self._robot.gripper_server.reset_state()
        else:
            self._arm.inject(fault)
        for _ in range(3):
            self._tick()

    def thaw(self) -> None:
        self._arm.frozen = False

    def delay_gripper(self, seconds: float) -> None:
        self._hand.delay = seconds

    def shove(self, entity: int, move: list[float]) -> None:
        """Slide a loose entity, given by its place in the program."""
        first = self._world.model.body_dofadr[self._world.bodies.ids[entity]]
        twist = np.array([*move, 0, 0, 0]) / (_SHOVE_TICKS * _TICK_S)
        self._shove = [(first, 0 * twist), *[(first, twist)] * _SHOVE_TICKS]

    def remove(self, entity: int) -> None:
        """Put a loose entity out of every camera's view."""
        model, qpos = self._world.model, self._world.data.qpos
        qpos[model.jnt_qposadr[model.body_jntadr[self._world.bodies.ids[entity]]] + 1] = 1.8

    def guide(self, joints: list[float]) -> None:
        """Put the idle arm at these angles at once, in place of a person's hand."""
        self._world.data.qpos[:7] = joints
        self._robot._FrankaRobotServer__holding_q = tuple(joints)

    def _tick(self) -> None:
        if self._arm.frozen:
            return
        world = self._world
        if self._shove:
            first, twist = self._shove.pop()
            world.data.qvel[first : first + 6] = twist
        if self._ticks % round(STEP_S / _TICK_S) == 0:
            touched, (touches, held) = world.bodies.touched(world.data), world.touches.take()
            self._history.append((self.keypoints(), touched, list(touches), held))
        self._arm.await_command()
        self._robot.process_commands()
        world.simulator.step()
        self._robot.send_state()
        self._poses.append(world.hand())
        self._ticks += 1

    def _serve(self) -> None:
        due = np.inf
        while True:
            pause = None if due == np.inf else max(due - time.monotonic(), 0.0)
            if select.select([sys.stdin], [], [], pause)[0]:
                # Calls wait for their replies, so no second line can hide in the buffer.
                if not (line := sys.stdin.buffer.readline()):
                    return
                answer(line, self)
                due = min(due, time.monotonic() + _TICK_S)
                if due > time.monotonic():
                    continue
            began = time.monotonic()
            self._tick()
            if self.time() >= self._held_at or self._arm.frozen:
                due = began + _CRAWL_S
            elif self._real_time or not self._arm.moving:
                due = max(due + _TICK_S, began - 20 * _TICK_S)
            else:
                due = began


if __name__ == "__main__":
    Server()._serve()
