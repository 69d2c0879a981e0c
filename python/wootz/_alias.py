"""Makes `import mlx` give Wootz."""

from __future__ import annotations

import os
import sys
from importlib import import_module
from importlib.machinery import ModuleSpec

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from types import ModuleType

# Holds the sitecustomize.py that sets up the alias in a child process.
_SITE = os.path.join(os.path.dirname(os.path.abspath(__file__)), "_site")


def _real_name(alias: str) -> str:
    return "wootz" + alias.removeprefix("mlx")


class _AliasImporter:
    """Finds each `mlx.*` module, and loads it as the `wootz.*` module itself."""

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name.partition(".")[0] != "mlx":
            return None
        from importlib.util import find_spec

        real = find_spec(_real_name(name))
        if real is None:
            # Python asks the other finders next. Most search `path`, which is Wootz's folder, but
            # that of an editable install goes by the name alone.
            others = (f for f in sys.meta_path if f is not self and hasattr(f, "find_spec"))
            if any(finder.find_spec(name, path, target) for finder in others):
                raise ModuleNotFoundError(f"No module named {name!r} in Wootz", name=name)
            return None
        alias = ModuleSpec(name, self, origin=real.origin)  # type: ignore[arg-type]
        alias.submodule_search_locations = real.submodule_search_locations
        return alias

    def create_module(self, spec: ModuleSpec) -> None:
        """Leaves it to Python. A module returned from here would be given the alias's spec."""

    def exec_module(self, module: ModuleType) -> None:
        """Replaces the placeholder in `sys.modules`, which is where `import` takes its result."""
        alias, real = module.__name__, _real_name(module.__name__)
        sys.modules[alias] = import_module(real)
        # An extension is no package, so its submodules are found in `sys.modules` or not at all.
        if not hasattr(sys.modules[alias], "__path__"):
            for name, child in list(sys.modules.items()):
                if name.startswith(real + "."):
                    sys.modules[alias + name.removeprefix(real)] = child


_IMPORTER = _AliasImporter()


def alias_mlx() -> None:
    """Makes every later `mlx.*` import give Wootz's module, here and in child processes.

    Children get it through PYTHONPATH. Raises RuntimeError if MLX itself is already imported.
    """
    if sys.modules.get("mlx") not in (None, sys.modules["wootz"]):
        raise RuntimeError("[alias_mlx] MLX is already imported. Call alias_mlx() before that.")
    if _IMPORTER not in sys.meta_path:
        sys.meta_path.insert(0, _IMPORTER)
    inherited = os.environ.get("PYTHONPATH")
    others = [path for path in inherited.split(os.pathsep) if path != _SITE] if inherited else []
    os.environ["PYTHONPATH"] = os.pathsep.join([_SITE, *others])
