"""Runs as a child of an aliased program starts, since `alias_mlx` puts it on PYTHONPATH."""

import os
import sys


def _alias(package: str) -> None:
    """Uses the parent's Wootz, which need not be on the child's path."""
    from importlib.util import module_from_spec, spec_from_file_location

    if "wootz" not in sys.modules:
        spec = spec_from_file_location("wootz", os.path.join(package, "__init__.py"))
        assert spec is not None and spec.loader is not None
        sys.modules["wootz"] = module_from_spec(spec)
        spec.loader.exec_module(sys.modules["wootz"])
    sys.modules["wootz"].alias_mlx()


def _run_hidden_sitecustomize() -> None:
    """Imports the module of this name that Python would have found without this one."""
    this = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError as error:
        if error.name != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, this)


_here = os.path.dirname(os.path.abspath(__file__))
sys.path[:] = [path for path in sys.path if os.path.abspath(path) != _here]
if sys.version_info >= (3, 10):  # noqa: UP036 (a child may be any Python)
    _alias(os.path.dirname(_here))
_run_hidden_sitecustomize()
