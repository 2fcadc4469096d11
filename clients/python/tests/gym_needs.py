"""Skips what needs a package that is missing. In CI that fails instead."""

import importlib
import os

import pytest

_PACKAGES = {"cv2": "opencv-python-headless", "PIL": "pillow", "pygame": "pygame-ce"}


def need(*modules):
    """Import the modules, and return the first."""
    for module in modules:
        try:
            importlib.import_module(module)
        except ImportError:
            advice = f"{module} is missing: pip install {_PACKAGES.get(module, module.replace('_', '-'))}"
            if os.environ.get("CI"):
                pytest.fail(advice)
            pytest.skip(advice, allow_module_level=True)
    return importlib.import_module(modules[0])
