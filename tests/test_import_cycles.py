"""No module imports itself through others. Imports inside functions and under `TYPE_CHECKING` count."""

from graphlib import CycleError, TopologicalSorter

import grimp
import pytest


def test_package_has_no_import_cycle():
    graph = grimp.build_graph("traceloupe", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert imports["traceloupe.ui.shell"]
    try:
        TopologicalSorter(imports).prepare()
    except CycleError as error:
        pytest.fail(f"Import cycle: {' -> '.join(reversed(error.args[1]))}")
