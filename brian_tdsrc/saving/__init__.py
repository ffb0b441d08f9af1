"""Models as single files that hold only data. docs/saving.md describes the format."""


class Saveable:
    """Gives a model its `save` method."""
