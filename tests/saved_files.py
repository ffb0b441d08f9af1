"""Change a model file as another program might, and compare a loaded model with its original."""

import dataclasses
import json
from contextlib import contextmanager
from zipfile import ZipFile

import numpy as np
import pandas as pd
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.base import BaseEstimator

from brian_tdsrc.pipeline.fitted import RunningPipeline


@contextmanager
def edited(source, target):
    """Yield the document and the other members' bytes, and write them to `target` afterwards."""
    with ZipFile(source) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    document = json.loads(members.pop("model.json"))
    yield document, members
    with ZipFile(target, "w") as archive:
        for name, content in {"model.json": json.dumps(document), **members}.items():
            archive.writestr(name, content)


def assert_same(loaded, original):
    """Compare every attribute exactly, so that one which the format forgets is noticed."""
    if sparse.issparse(original):
        assert_array_equal(loaded.toarray(), original.toarray())
    elif isinstance(original, np.ndarray):
        assert getattr(loaded, "dim", None) is getattr(original, "dim", None)
        assert_array_equal(np.asarray(loaded), np.asarray(original), strict=True)
    elif isinstance(original, pd.DataFrame):
        pd.testing.assert_frame_equal(loaded, original, check_exact=True)
    elif isinstance(original, pd.Index):
        pd.testing.assert_index_equal(loaded, original)
    elif isinstance(original, RunningPipeline):
        assert_same((loaded.pipeline, loaded.state()), (original.pipeline, original.state()))
    elif isinstance(original, BaseEstimator) or dataclasses.is_dataclass(original):
        assert type(loaded) is type(original)
        assert_same(vars(loaded), vars(original))
    elif isinstance(original, dict):
        assert loaded.keys() == original.keys()
        for name in original:
            # The lower half of a scatter matrix repeats the upper, apart from rounding.
            kept = np.triu if name == "_scatter" else lambda value: value
            assert_same(kept(loaded[name]), kept(original[name]))
    elif isinstance(original, list | tuple):
        assert type(loaded) is type(original)
        for pair in zip(loaded, original, strict=True):
            assert_same(*pair)
    else:
        assert loaded == original
