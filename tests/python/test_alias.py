"""`python -m wootz` and `wootz.alias_mlx`. Each runs in a process of its own."""

import os
import py_compile
import subprocess
import sys
from pathlib import Path

import pytest

import wootz

CHECK = "import mlx.core as mx, wootz.core; assert mx is wootz.core"


@pytest.fixture
def python(tmp_path):
    """Runs Python in an empty folder, where another `mlx` and a sitecustomize are installed."""
    installed = tmp_path / "installed"
    (installed / "mlx").mkdir(parents=True)
    for name in ("__init__", "core", "only_in_mlx"):
        (installed / "mlx" / f"{name}.py").touch()
    (installed / "sitecustomize.py").write_text("MINE = True")
    path = os.pathsep.join([str(installed), str(Path(wootz.__file__).parent.parent)])

    def run(*arguments, status=0):
        done = subprocess.run(
            [sys.executable, *arguments],
            cwd=tmp_path,
            env={**os.environ, "PYTHONPATH": path},
            capture_output=True,
            text=True,
            timeout=60,
        )
        assert done.returncode == status, done.stderr
        return done.stdout + done.stderr

    return run


def test_a_script_runs_as_it_would_under_python(python, tmp_path):
    (tmp_path / "app").mkdir()
    (tmp_path / "app/sibling.py").write_text(CHECK)
    (tmp_path / "app/main.py").write_text(
        "import sys, sibling\n"
        "print(__name__, sys.argv[1:], sibling.mx.arange(4).sum().item(), sibling.mx.float16)\n"
        "sys.exit(3)"
    )
    output = python("-m", "wootz", "app/main.py", "--info", "-m", status=3)
    assert output == "__main__ ['--info', '-m'] 6 mlx.core.float16\n"


def test_a_module_runs(python, tmp_path):
    (tmp_path / "tool").mkdir()
    (tmp_path / "tool/__init__.py").write_text(CHECK)
    (tmp_path / "tool/__main__.py").write_text("import sys; print(__name__, sys.argv[1:])")
    assert python("-m", "wootz", "-m", "tool", "-h") == "__main__ ['-h']\n"


@pytest.mark.parametrize("command", ["late.py", "-m late", "app", "compiled.pyc"])
def test_the_program_stays_main_for_its_threads_and_exit_handlers(python, tmp_path, command):
    program = """
import atexit, pickle, sys, threading
class Saved: pass
def save():
    print(type(pickle.loads(pickle.dumps(Saved()))).__name__, sys.argv, sys.path[0])
threading.Thread(target=lambda: (threading.main_thread().join(), save())).start()
atexit.register(save)
"""
    (tmp_path / "app").mkdir()
    for name in ("late.py", "app/__main__.py"):
        (tmp_path / name).write_text(program)
    py_compile.compile(tmp_path / "late.py", tmp_path / "compiled.pyc")
    output = python("-m", "wootz", *command.split())
    assert output.count("Saved [") == 2
    assert output == python(*command.split())


def test_every_form_of_import_gives_the_same_module(python):
    program = """
import importlib.util, os, sys, wootz
wootz.alias_mlx()
once = os.environ["PYTHONPATH"], list(sys.meta_path)
wootz.alias_mlx()
assert (os.environ["PYTHONPATH"], sys.meta_path) == once
assert importlib.util.find_spec("mlx") and importlib.util.find_spec("mlx.core")
import mlx.core.cuda
from mlx import core
from mlx.core import array
from mlx.core.metal import is_available
assert (mlx, core, array) == (wootz, wootz.core, wootz.core.array)
assert mlx.core.cuda is sys.modules["wootz.core.cuda"]
assert importlib.util.find_spec("mlx") and core.__spec__.name == "wootz.core"
assert importlib.util.find_spec("mlx.only_in_mlx") is None
try:
    import mlx.only_in_mlx
except ModuleNotFoundError as error:
    print(error.name)
"""
    assert python("-c", program) == "mlx.only_in_mlx\n"


def test_an_editable_install_of_mlx_is_not_reached(python):
    program = """
import importlib.util, sys, wootz
class Editable:
    def find_spec(self, name, path=None, target=None):
        if name == "mlx.only_in_mlx":
            return importlib.util.spec_from_file_location(name, "installed/mlx/only_in_mlx.py")
sys.meta_path.append(Editable())
wootz.alias_mlx()
import mlx.only_in_mlx
"""
    assert "No module named 'mlx.only_in_mlx'" in python("-c", program, status=1)


def test_child_processes_have_the_alias_and_their_own_sitecustomize(python, tmp_path):
    child = f"{CHECK}; import sitecustomize; print(sitecustomize.MINE)"
    grandparent = f"import subprocess, sys; subprocess.run([sys.executable, '-c', {child!r}])"
    (tmp_path / "main.py").write_text(f"""
import multiprocessing, subprocess, sys
{CHECK}

def double(a):
    return a * 2

if __name__ == "__main__":
    subprocess.run([sys.executable, "-c", {grandparent!r}])
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        print(pool.apply(double, (mx.array([1, 2]),)).tolist())
""")
    assert python("-m", "wootz", "main.py") == "True\n[2, 4]\n"


def test_it_is_too_late_once_mlx_is_imported(python):
    assert "already imported" in python("-c", "import mlx, wootz; wootz.alias_mlx()", status=1)


def test_importing_wootz_leaves_mlx_and_numpy_alone(python):
    program = "import sys, wootz.core, mlx; print(mlx.__name__, 'numpy' in sys.modules)"
    assert python("-c", program) == "mlx False\n"


def test_info_describes_the_machine(python):
    output = python("-m", "wootz", "--info")
    for fact in ("Device(cpu, 0)", "instruction set: ", "threads: ", "libraries: "):
        assert fact in output


def test_mistakes_on_the_command_line_are_explained(python):
    assert "usage:" in python("-m", "wootz", status=2)
    assert "usage:" in python("-m", "wootz", "-m", status=2)
    assert "no such file" in python("-m", "wootz", "absent.py", status=2)
    assert "no module named" in python("-m", "wootz", "-m", "absent", status=1)
