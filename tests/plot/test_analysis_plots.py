import matplotlib
import pytest
from matplotlib import pyplot as plt
from numpy.testing import assert_allclose

from brian_tdsrc import ESN, analysis, baselines, compare, datasets, plot, sweep

matplotlib.use("agg")
SERIES = datasets.lorenz(300)


def drawn(figure):
    figure.canvas.draw()
    plt.close(figure)
    return figure.axes


def legend(ax):
    return [text.get_text().strip() for text in ax.get_legend().get_texts()]


def test_memory_capacity_gives_totals_and_keeps_names_as_text():
    (ax,) = drawn(plot.memory_capacity({"_a": [1, 0.5], "$x^$": [1, 1, 0.2]}))
    assert legend(ax) == ["_a: 1.5", r"\$x^\$: 2.2"]
    assert_allclose(ax.lines[1].get_xydata(), [[0, 1], [1, 1], [2, 0.2]])


def test_mutual_information_marks_only_a_real_minimum():
    (ax,) = drawn(plot.mutual_information([3, 1, 0.5, 0.7]))
    assert_allclose(ax.lines[1].get_xydata(), [[2, 0.5]])
    assert legend(drawn(plot.mutual_information([3, 2, 1]))[0]) == ["No minimum yet"]


@pytest.mark.parametrize("by_split", [False, True])
def test_comparison_draws_each_models_mean(by_split):
    table = compare({"_mine": baselines.linear(2)}, SERIES, horizon=5, by_split=by_split)
    (ax,) = drawn(plot.comparison(table))
    assert [label.split()[0] for label in legend(ax)] == ["_mine", "persistence", "linear"]
    assert list(ax.lines[0].get_xdata()) == [1, 3, 5]
    assert ax.lines[0].get_ydata()[-1] == pytest.approx(table.nrmse_5["_mine"].mean())
    assert len(ax.collections) == 3 * by_split


def test_comparison_refuses_other_tables():
    with pytest.raises(TypeError, match="compare"):
        plot.comparison(SERIES)


def test_a_sweep_has_a_panel_for_each_result_and_a_curve_for_each_other_setting():
    def results(size, powers, fixed, seed):
        if size == 10 and seed == 2:
            raise ValueError
        return {"score": size * len(powers) + seed, "seen": seed > 0, "note": "text"}

    grid = {"powers": [[1], [1, 2]], "size": [100, 1, 10], "fixed": 3}
    with pytest.warns(RuntimeWarning, match="failed"):
        table = sweep(results, grid, seeds=3, n_jobs=1)
    score, seen = drawn(plot.sweep(table))
    assert [score.get_ylabel(), seen.get_ylabel(), seen.get_xlabel()] == ["score", "seen", "size"]
    assert legend(score) == ["[1]", "[1, 2]"] and score.get_xscale() == "log"
    assert_allclose(score.lines[1].get_xydata(), [[1, 3], [10, 20.5], [100, 201]])
    corners = set(map(tuple, score.collections[0].get_paths()[0].vertices))
    assert corners == {(1, 1), (1, 3), (10, 10), (10, 11), (100, 100), (100, 102)}
    with pytest.raises(ValueError, match="y must"):
        plot.sweep(table, y="note")


def test_a_sweep_over_names_keeps_them_as_text():
    table = sweep(lambda cell, seed: seed, {"cell": ["$x^$", None]}, seeds=3, n_jobs=1)
    (ax,) = drawn(plot.sweep(table))
    assert ax.get_xticklabels()[0].get_text() == r"\$x^\$"
    assert_allclose(ax.collections[0].get_segments(), [[[0, 0], [0, 2]], [[1, 0], [1, 2]]])
    with pytest.raises(TypeError, match="result of sweep"):
        plot.sweep(SERIES)


def test_health_shows_the_advice_and_takes_axes():
    report = analysis.health(ESN(30, input_scaling=0, random_state=0), SERIES)
    figure = plot.health(report)
    assert "Raise input_scaling" in figure.get_suptitle()
    assert sum(bar.get_height() for bar in drawn(figure)[0].patches) == 30
    mine, axes = plt.subplots(3)
    assert drawn(plot.health(report, ax=axes)) == mine.axes
