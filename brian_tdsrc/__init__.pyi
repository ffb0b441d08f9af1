from . import analysis as analysis
from . import baselines as baselines
from . import datasets as datasets
from . import metrics as metrics
from . import plot as plot
from .estimators.classifier import Classifier as Classifier
from .estimators.ensemble import Ensemble as Ensemble
from .estimators.forecaster import Forecaster as Forecaster
from .estimators.regressor import Regressor as Regressor
from .loading import load as load
from .objects.rate_filter import RateFilter as RateFilter
from .objects.readout_group import ReadoutGroup as ReadoutGroup
from .objects.reservoir_group import ReservoirGroup as ReservoirGroup
from .pipeline.limits import OutOfRangeWarning as OutOfRangeWarning
from .readout.delay_readout import DelayReadout as DelayReadout
from .reservoirs.esn import ESN as ESN
from .reservoirs.spiking import SpikingReservoir as SpikingReservoir
from .saving import ModelFileError as ModelFileError
from .saving import save as save
from .search.backtest import backtest as backtest
from .search.compare import compare as compare
from .search.sweep import sweep as sweep
from .search.tune import tune as tune
from .spiking.neuron import NeuronModel as NeuronModel
from .spiking.rates import filter_spikes as filter_spikes
from .spiking.spikes import Spikes as Spikes

__version__: str
