"""The release of Addons that this package stands in for."""

__version__ = "0.23.0"
