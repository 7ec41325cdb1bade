import pytest
from pewam_bench.franka.tasks import TASKS, true_program
from pewam_bench.registry import find_benchmark
from pewam_control.policies import load_policy
from pewam_control.sim import simulate


@pytest.mark.parametrize("task", TASKS)
def test_each_true_task_can_be_done(task):
    assert task in find_benchmark("franka-sim").cells
    result = simulate(true_program(task), load_policy("geometric"), jitter=0.08)
    assert (result.success, result.warnings) == (True, ())
