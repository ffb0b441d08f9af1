"""The method `export`, for the models that only plain C can run."""

import os
from pathlib import Path

from sklearn.utils.validation import check_is_fitted

from ..checks import one_of
from ..exporting.description import Description


class Exportable:
    """Gives a model its `export` method."""

    def export(
        self, folder: str | os.PathLike[str], *, engine: str = "c", precision: str = "double"
    ) -> Path:
        """Write the model as C99 that builds with ``make``, and return the folder.

        Parameters
        ----------
        folder : path
            New or empty.
        engine : "c"
        precision : "double" or "single"
        """
        from ..exporting.project import export_c

        check_is_fitted(self)
        one_of("engine", engine, ["c"])
        return export_c(self._description(), folder, precision)

    def _description(self) -> Description:
        raise NotImplementedError
