import numpy as np
import pandas as pd
import pytest
from c_programs import Program, assert_equal
from reference import LINEAR_LOOP, waves

from brian_tdsrc import ESN, AnomalyDetector, Forecaster, RollingScale

SERIES = waves(5500, 2) + np.random.default_rng(0).normal(0, 0.05, (5500, 2))
TABLE = pd.DataFrame(SERIES, columns=["left", 'a,"b"'])
FAULTY = TABLE[4000:].reset_index(drop=True)  # so that Python starts from rest, as the C does
FAULTY.iloc[600:620, 1] += 0.5
FAULTY.iloc[900:1200] = FAULTY.iloc[900]  # the sensors are stuck
SETTINGS = LINEAR_LOOP | {"linear_lags": 20, "powers": (1, 2), "alpha": 1e-3, "difference": True}


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:The first .* samples are not checked")
@pytest.mark.parametrize(("stages", "precision"), [([], "single"), ([RollingScale(90)], "double")])
def test_the_exported_program_raises_the_same_alarms(stages, precision, tmp_path):
    forecaster = Forecaster(ESN(24), input_stages=stages, **SETTINGS)
    model = AnomalyDetector(forecaster, false_alarm_rate=0.01).fit(TABLE[:4000])
    answers = Program(model, tmp_path, precision).table(FAULTY.to_csv(index=False))
    tolerance = 1e-9 if precision == "double" else 1e-3
    assert_equal(answers[1].to_numpy(), model.score_samples(FAULTY), tolerance)
    alarms, expected = answers[answers[0] == 1], model.explain(FAULTY)
    assert FAULTY.index[alarms.index].equals(expected.index)
    assert alarms[2].tolist() == expected.channel.tolist()
    assert [list(map(int, text.split())) for text in alarms[3]] == expected.units.tolist()
