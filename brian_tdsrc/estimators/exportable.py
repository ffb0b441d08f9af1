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
        """Write the model as a project in C99 that builds with ``make`` and runs with no Python.

        Parameters
        ----------
        folder : str or Path
            The folder to write, which must be new or empty.
        engine : {"c"}
            The kind of project. This model can be exported only as plain C.
        precision : {"double", "single"}
            The size of the floating-point numbers.

        Returns
        -------
        Path
            The project's folder.
        """
        from ..exporting.project import export_c

        check_is_fitted(self)
        one_of("engine", engine, ["c"])
        return export_c(self._description(), folder, precision)

    def _description(self) -> Description:
        raise NotImplementedError
