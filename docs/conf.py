"""The manual as a site. From the root of the repository: sphinx-build -W -c docs . site"""

import inspect

import brian_tdsrc

project, release = "brian_tdsrc", brian_tdsrc.__version__
extensions = ["myst_nb", "numpydoc", "sphinx.ext.autosummary"]

# The whole repository is the source, so that the same links work here and among its files.
include_patterns = ["*.md", "docs/*.md", "docs/reference/*", "tutorials/*"]
root_doc = "docs/index"
templates_path = ["templates"]
myst_heading_anchors = 3
nb_execution_mode = "off"  # the notebooks hold their outputs, and the tests run them

html_theme, html_title, html_show_copyright = "furo", project, False
default_role = "code"
autodoc_typehints = "none"
autodoc_preserve_defaults = True
numpydoc_show_class_members = False
# A short docstring needs no extended summary, "See Also" or example, and starts at its quotes.
numpydoc_validation_checks = {"all", "ES01", "EX01", "GL01", "SA01"}


def is_foreign(app, what, name, member, skip, options):
    """Leave out the methods that scikit-learn and Brian document, and all plain attributes."""
    function = getattr(member, "fget", member)
    is_ours = inspect.isroutine(function) and "brian_tdsrc" in str(
        getattr(function, "__module__", "")
    )
    return skip or not is_ours or (name.startswith("set_") and name.endswith("_request"))


def setup(app):
    app.connect("autodoc-skip-member", is_foreign)
