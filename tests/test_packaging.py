"""Each way of installing, into a clean environment outside the checkout. They download the dependencies."""

import os
import subprocess
import sys
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    subprocess.run([sys.executable, "-m", "build", "--outdir", folder, ROOT], check=True)
    (wheel,), (sdist,) = folder.glob("*.whl"), folder.glob("*.tar.gz")
    return {"wheel": wheel, "sdist": sdist, "git": f"git+{ROOT.as_uri()}"}


@pytest.mark.parametrize("kind", ["wheel", "sdist", "git"])
def test_the_readmes_example_runs(sources, kind, tmp_path):
    def run(program, *args):
        environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        command = [scripts / program, *args]
        return subprocess.run(command, cwd=tmp_path, env=environment, check=True, stdout=subprocess.PIPE, text=True)

    scripts = tmp_path / ("Scripts" if sys.platform == "win32" else "bin")
    venv.create(tmp_path, with_pip=True)
    run("pip", "install", "--no-compile", sources[kind])
    run("python", ROOT / "tools" / "first_example.py")
    run("lanewise", "info")
    package = Path(run("python", "-c", "import lanewise; print(lanewise.__file__)").stdout).parent
    assert package.is_relative_to(tmp_path)
    assert (package / "py.typed").exists()
