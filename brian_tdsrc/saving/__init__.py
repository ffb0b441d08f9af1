"""Models as single files that hold only data. docs/file-format.md describes the format.

The estimators inherit from this package, so `load`, which must know them all, is in `loading`.
"""

import inspect
import os
from typing import Any

from sklearn.base import BaseEstimator

from .archive import ModelFileError, write_archive
from .classes import estimator, record, with_subclasses
from .codec import Kind, Writer
from .parts import MODELS, PARTS
from .times import TIMES
from .values import VALUES

__all__ = ["KINDS", "ModelFileError", "Saveable", "save"]

KINDS: list[Kind] = [*VALUES, *MODELS, *PARTS, *TIMES]


class Saveable:
    """Gives a model its `save` method."""

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write all that this object holds to one file, which `brian_tdsrc.load` opens.

        Parameters
        ----------
        path : str or Path
            The file to write. By convention its name ends in ``.tdsrc``.
        """
        save(self, path)


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a model, fitted or not, to one file. If that fails, an earlier file stays whole.

    Parameters
    ----------
    model : estimator, reservoir, DelayReadout, NeuronModel, SynapseModel or Stream
        What to save. An object of your own subclass of one of these works too.
    path : str or Path
        The file to write. By convention its name ends in ``.tdsrc``, but no suffix is added.

    Raises
    ------
    ModelFileError
        If the model holds something that is not data, such as a Python function.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> from brian_tdsrc import ESN, load
    >>> with TemporaryDirectory() as folder:
    ...     save(ESN(50), f"{folder}/esn.tdsrc")
    ...     load(f"{folder}/esn.tdsrc")
    ESN(n_neurons=50)
    """
    if not is_model(model):
        raise TypeError(
            f"model must be one of brian_tdsrc's own models, not a {type(model).__name__}. "
            "The arguments are save(model, path)."
        )
    writer = Writer(_kind_of)
    try:
        document = writer.encode(model)
    except (TypeError, ValueError) as error:
        raise ModelFileError(f"This model cannot be saved: {error}") from error
    write_archive(path, document, writer.arrays)


def is_model(value: Any) -> bool:
    """Whether `value` can be all that a file holds."""
    return isinstance(value, Saveable) or any(kind.covers(value) for kind in MODELS)


def _kind_of(value: Any) -> Kind | None:
    """The kinds of the classes above this package follow from the classes themselves."""
    if kind := next((kind for kind in KINDS if kind.covers(value)), None):
        return kind
    ours = (cls for cls in type(value).__mro__ if cls.__module__.startswith("brian_tdsrc."))
    cls = next(ours, object)
    if issubclass(cls, BaseEstimator):
        return estimator(cls) if hasattr(cls, "fit") and not inspect.isabstract(cls) else None
    if Saveable in cls.__bases__:
        return with_subclasses(record(cls))
    return record(cls) if issubclass(cls, tuple) else None
