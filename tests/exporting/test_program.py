"""What the exported files promise, whatever the model."""

import subprocess

import numpy as np
import pandas as pd
import pytest
from c_programs import SANITIZED, Program, as_text, assert_equal
from reference import LINEAR_LOOP, PLAIN, waves

from brian_tdsrc import ESN, Decoder, Forecaster, Regressor, RollingScale
from brian_tdsrc.exporting.literals import table

NAMES = ['"); system("x"); /*', "model_µ, ??/ \\", " %n "]
TABLE = pd.DataFrame(waves(300, 3), columns=NAMES)


@pytest.fixture(scope="module")
def model():
    return Forecaster(ESN(20), input_stages=[RollingScale(50)], **LINEAR_LOOP).fit(TABLE)


@pytest.fixture(scope="module", params=["", pytest.param(SANITIZED, marks=pytest.mark.slow)])
def program(request, model, tmp_path_factory):
    return Program(model, tmp_path_factory.mktemp("program"), flags=request.param)


def test_columns_are_matched_by_name_or_by_position(model, program):
    expected = model.predict(TABLE)
    assert_equal(program(TABLE), expected)
    swapped = TABLE.iloc[:, [2, 0, 1]].to_csv(index=False, lineterminator="\r\n")
    assert_equal(program("\ufeff" + swapped + "\n\n"), expected)
    assert_equal(program(swapped.strip(), 20), model.forecast(20))
    refused = program.run("a,b,c\n1,2,3\n")
    assert refused.returncode == 1 and all(name in refused.stderr for name in NAMES)


@pytest.mark.parametrize(
    "line", ["1,2", "1,2,3,4,5,6", "1,,3", "1,nan,3", "1,2,1e999", "1,2,3x", "\n1,2,3", "1" * 9999]
)
def test_a_bad_line_ends_the_program_after_the_good_ones(program, line):
    done = program.run(f"1,2,3\n{line}\n1,2,3\n")
    assert (done.returncode, done.stdout.count("\n"), done.stderr[:5]) == (1, 1, "Line ")


def test_each_line_is_answered_before_the_next_comes(model, program):
    stream, pipes = model.stream(), {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(program.command, text=True, bufsize=1, **pipes) as running:
        for row in TABLE.to_numpy()[:5]:
            running.stdin.write(as_text(row[None]))
            answer = np.array(running.stdout.readline().split(","), float)
            assert_equal(answer, stream.step(row))
    assert running.returncode == 0


def test_wrong_arguments_give_the_usage(program):
    for arguments in [["0"], ["2.5"], ["nan"], ["in.csv"], ["1", "2"]]:
        assert program.run("", *arguments).stderr.startswith("Usage")


@pytest.mark.slow
def test_the_model_calls_only_mathematics_and_has_no_variables_of_its_own(model, tmp_path):
    folder = Program(model, tmp_path, flags="").folder
    subprocess.run(["cc", "-c", "-fno-stack-protector", "model.c"], cwd=folder, check=True)
    listed = subprocess.run(["nm", "model.o"], cwd=folder, check=True, capture_output=True).stdout
    symbols = [line.split()[-2:] for line in listed.decode().splitlines()]
    assert {name for kind, name in symbols if kind == "U"} <= {"memcpy", "memset", "sqrt"}
    assert [name for kind, name in symbols if kind in "bBdD"] == ["model_input_names"]


EMBEDDED = """
#include <math.h>
#include <stdio.h>
#include "model.h"
int main(void) {
    static model_state state, copy;
    model_real input[1], output[1];
    model_init(&state);
    for (int t = 0; t < 100; t++) {
        input[0] = NAN;
        if (model_step(&state, input, output) != MODEL_BAD_INPUT) return 1;
        input[0] = sin(t / 4.0) + 5;
        if (t == 60 ? model_forecast(&state, output) : model_step(&state, input, output)) return 1;
        copy = state;
        model_forecast(&copy, output);
    }
    return printf("%.17g\\n", output[0]) < 0;
}
"""


@pytest.mark.slow
def test_a_copy_forecasts_and_a_forecast_stands_in_for_a_missing_sample(tmp_path):
    model = Forecaster(ESN(20), **LINEAR_LOOP | {"difference": True}).fit(waves(300))
    filled = waves(100)
    filled[60] = model.forecast(1, filled[:60])[0]
    assert_equal(Program(model, tmp_path, main=EMBEDDED)(""), model.forecast(1, filled))


@pytest.mark.slow
def test_names_that_are_numbers_need_quotes(tmp_path):
    data = pd.DataFrame(waves(100, 2), columns=[1, 0])
    model = Regressor(ESN(5), **PLAIN).fit(data, waves(100))
    program = Program(model, tmp_path)
    assert "in quotes" in program.run(data.to_csv(index=False)).stderr
    assert_equal(program('"0","1"\n' + as_text(data[[0, 1]])), model.predict(data))


def test_what_cannot_be_exported_says_why_and_writes_nothing(model, tmp_path):
    huge = Regressor(ESN(5), **PLAIN).fit(1e60 * waves(100), waves(100))
    for call, message in [
        (lambda folder: model.export(folder), 'engine="c"'),
        (lambda folder: model.export(folder, engine="C"), "engine must be one of"),
        (lambda folder: model.export(folder, engine="c", precision="half"), "precision must"),
        (lambda folder: huge.export(folder, engine="c", precision="single"), "single precision"),
        (Decoder().export, "not fitted"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            call(tmp_path / "new")
    assert not any(tmp_path.iterdir())


def test_whole_numbers_get_a_type_that_holds_them():
    types = [table("a", [0, most], False).split()[2] for most in (1, 2**15 - 1, 2**15, 2**31)]
    assert types == ["int16_t", "int16_t", "int32_t", "int64_t"]


def test_a_tilde_stands_for_the_home_folder(model, tmp_path, monkeypatch):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.chdir(tmp_path)
    assert model.export("~/program", engine="c") == tmp_path / "program"
    assert (tmp_path / "program" / "model.c").exists()
