"""The manual as a site. From the root of the repository: sphinx-build -W -c docs . site/html"""

import inspect
from functools import cached_property
from pathlib import Path

from sphinx.util import inspect as sphinx_inspect

import brian_tdsrc

project, release = "brian_tdsrc", brian_tdsrc.__version__
extensions = ["myst_nb", "numpydoc", "sphinx.ext.autosummary"]

# The whole repository is the source, so that the same links work here and among its files.
include_patterns = ["*.md", "docs/*.md", "docs/reference/*", "tutorials/*"]
root_doc = "docs/index"
templates_path = [str(Path(__file__).with_name("templates"))]
myst_heading_anchors = 3
nb_execution_mode = "off"  # the notebooks hold their outputs, and the tests run them

html_theme, html_title, html_show_copyright = "furo", project, False
default_role = "code"
autodoc_typehints = "none"
autodoc_preserve_defaults = True
autodoc_member_order = "groupwise"
numpydoc_show_class_members = False
# A short docstring needs no extended summary, "See Also" or example, and starts at its quotes.
numpydoc_validation_checks = {"all", "ES01", "EX01", "GL01", "SA01"}

# Methods and properties that only the package and Brian call, on whichever class has them.
INTERNAL = """
    activity_problem add_array add_index add_part after_run at_once before_run can_take_spikes check
    check_names child circuit_ coded count_before cut drawn each_sample elapsed_time epochs_ fastest
    feature_units fit_moments fit_root for_training frames is_fused is_on_brian
    keeps_time_with_samples length link matched memory new_moments of on_grid only play population
    positions projections receiver sample_number sampled_every settling_samples side_by_side start
    start_trials starting_values stored_variables suggestions takes_signal times_its_spikes unit_of
    updates usual weight_unit
"""


def is_left_out(app, what, name, member, skip, options):
    """Keep only our own public methods and properties. A class describes its plain attributes."""
    function = (
        member.func if isinstance(member, cached_property) else getattr(member, "fget", member)
    )
    is_ours = inspect.isroutine(function) and "brian_tdsrc" in str(
        getattr(function, "__module__", "")
    )
    return not is_ours or name.startswith("_") or name in INTERNAL.split()


def signature_of_init(app, what, name, member, options, signature, returned):
    """Brian's classes have a `__new__` that takes anything, which would hide our arguments."""
    if what == "class" and signature == "(*args, **kw)":
        own = sphinx_inspect.signature(member.__init__, bound_method=True)
        return sphinx_inspect.stringify_signature(own, False, False), None


def setup(app):
    app.connect("autodoc-process-signature", signature_of_init)
    app.connect("autodoc-skip-member", is_left_out)
