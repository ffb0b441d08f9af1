"""What `Forecaster` and `Regressor` share."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, Self

from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from ..parallel import using_cores
from ..pipeline.fitted import State
from ..pipeline.staged_preprocessing import with_stages
from ..pipeline.task import Task
from ..pipeline.training import Fit
from ..readout.delay_readout import DelayReadout
from ..readout.force import Force
from ..reservoirs.base import Reservoir
from ..selection.arguments import Request
from ..selection.choosing import Outcome, choose_and_fit
from ..selection.force import fit_with_learning
from ..selection.shared_simulation import SharedSimulation
from ..series import Series
from .base import ReservoirModel


@dataclass(eq=False, repr=False)
class SeriesModel(ReservoirModel):
    """A model with one output for each sample: a linear part, and a reservoir that corrects it."""

    _: KW_ONLY
    linear_lags: int | str | None = None
    correction: float | str | None = None
    hold_outliers: bool | str | None = None
    learning: Force | None = None

    readout_: DelayReadout = field(init=False)
    reservoir_gain_: float | None = field(init=False)

    def summary(self) -> str:
        """Say how much the reservoir adds over a linear model.

        Returns
        -------
        str
            A sentence or two to print.
        """
        check_is_fitted(self)
        if not self.settings_.passthrough:
            return "The output comes from the reservoir alone."
        if not self.settings_.correction:
            return "The reservoir added nothing to a linear model, so the output is that model's."
        if self.reservoir_gain_ is None:
            return "The reservoir corrects a linear model. Its gain was not measured."
        effect = f"{abs(self.reservoir_gain_):.1%}, on the held-out end of the training data."
        if self.reservoir_gain_ >= 0:
            return f"The reservoir lowers the one-step error of the best linear model by {effect}"
        reason = "was asked for" if self.correction not in (None, "auto") else "forecasts better"
        return (
            f"The reservoir is used because it {reason}, but it raises the one-step error of the "
            f"best linear model by {effect}"
        )

    def shared_simulation(self, *data: Any) -> Callable[..., Self]:
        """Prepare to fit many readouts on one simulation of the reservoir.

        Whatever is "auto" is chosen once, for this model as it stands, except that `alpha` is
        chosen for each readout, and `correction` is never 0. To study the reservoir alone, give
        this model ``passthrough=False``.

        Parameters
        ----------
        *data
            The training data, as for `fit`.

        Returns
        -------
        callable
            It takes changes to arguments such as `n_lags`, `powers` or `alpha`, and returns a
            fitted copy, whose `selection_results_` holds its one-step error on the last fifth of
            the data. A change of `window`, `training_noise` or `difference` costs a new simulation.

        Examples
        --------
        >>> from brian_tdsrc import ESN, Forecaster, datasets
        >>> series = datasets.mackey_glass(800)
        >>> model = Forecaster(ESN(30), passthrough=False, lag_step=6, random_state=0)
        >>> fit = model.shared_simulation(series[:600])
        >>> fit(n_lags=4).score(series[600:]) > fit(n_lags=1).score(series[600:])
        True
        """
        reservoir, task, described = self._problem(*data)
        with using_cores(self.n_jobs):
            shared = SharedSimulation(self.get_params(deep=False), task, reservoir)

        def fit(**changes: Any) -> Any:
            model = clone(self).set_params(**changes)
            with using_cores(self.n_jobs):
                return model._finish(shared.fit(changes), task, described)

        return fit

    def _problem(self, *data: Any) -> tuple[Reservoir, Task, dict[str, Any]]:
        """The reservoir to train, its task, and the fitted attributes that describe the data."""
        raise NotImplementedError

    def _fit(self, *data: Any) -> Self:
        reservoir, task, described = self._problem(*data)
        with using_cores(self.n_jobs):
            if self.learning is None:
                outcome = choose_and_fit(Request.of(vars(self), reservoir), task, reservoir)
            else:
                outcome = fit_with_learning(vars(self), task, reservoir)
        return self._finish(outcome, task, described)

    def _finish(self, outcome: Outcome, task: Task, described: dict[str, Any]) -> Self:
        fit, stages = outcome.fit, task.stages
        if stages is not None and stages.stages:
            fit = replace(fit, pipeline=with_stages(fit.pipeline, stages, task.n_dropped))
            if fit.state is not None:
                fit = replace(fit, state=self._staged_state(fit, task, described["series_"]))
        return self._store(
            pipeline_=fit.pipeline,
            readout_=fit.readout,
            settings_=outcome.settings,
            selection_results_=outcome.results,
            reservoir_gain_=outcome.reservoir_gain,
            **({} if fit.state is None else {"state_": fit.state}),
            **described,
        )

    def _staged_state(self, fit: Fit, task: Task, series: Series) -> State:
        """The state after all of `series`, of which training saw only what the stages gave."""
        assert fit.state is not None
        if not task.n_dropped or self.learning is not None:  # FORCE fed the reservoir otherwise
            inputs = fit.pipeline.preprocessing.apply(series.trials[0]).state
            return State(inputs, fit.state.simulation)
        running = fit.pipeline.start()
        running.feed(series.trials[0])
        return running.state()
