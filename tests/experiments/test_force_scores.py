import numpy as np
import pandas as pd
import pytest

from brian_tdsrc.experiments import force


@pytest.mark.parametrize("name", ["Sine, LIF", "Product of sines"])
@pytest.mark.parametrize(("detuning", "verdict"), [(0.001, "reproduced"), (0.03, "not reproduced")])
def test_a_detuned_pattern_is_measured_and_judged(name, detuning, verdict):
    problem = force.PROBLEMS[name]
    t = np.arange(force.FREE * problem.a_second) / problem.a_second
    scores = problem.scores(problem.signal(t * (1 + detuning)))
    assert scores["detuning"] == pytest.approx(detuning, abs=2e-3)
    assert force._verdict(pd.DataFrame([scores])).startswith(verdict)


def test_a_loop_around_one_wing_is_not_on_the_attractor():
    problem = force.PROBLEMS["Lorenz"]
    truth = problem.data()[1]
    assert problem.scores(truth)["on_attractor"]
    assert not problem.scores(truth + np.array([5, 0, 0]))["on_attractor"]
