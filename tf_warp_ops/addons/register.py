"""Addons' calls that prepare for loading a model. Importing the package has already done their work."""


def register_all(keras_objects: bool = True, custom_kernels: bool = True) -> None:
    """Does nothing more: the layer and the ops were registered on import."""


def register_keras_objects() -> None:
    """Does nothing more: the layer was registered on import."""


def register_custom_kernels() -> None:
    """Does nothing more: the ops were registered on import."""
