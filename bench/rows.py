"""Every group's rows."""

import importlib
import pkgutil

from bench import groups
from bench.row import Row

GROUPS: dict[str, list[Row]] = {
    module.name: importlib.import_module(f"{groups.__name__}.{module.name}").ROWS
    for module in pkgutil.iter_modules(groups.__path__)
}
ROWS = {row.key: row for rows in GROUPS.values() for row in rows}
