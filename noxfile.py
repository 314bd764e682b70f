"""Every check of the project. ``nox`` runs those that need no GPU; ``nox -l`` lists them."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import nox

nox.needs_version = ">=2025.2.9"
nox.options.default_venv_backend = "venv"

PROJECT = nox.project.load_toml("pyproject.toml")
HAS_SUITESPARSE = Path("/usr/include/suitesparse/cholmod.h").exists()
HAS_CONDA = any(map(shutil.which, ["micromamba", "conda"]))
CONDA = {
    "python": "3.12",
    "venv_backend": "micromamba|conda",
    "venv_params": ["--channel", "conda-forge"],
}


def newest_python():
    """Pyenv's shims are on the path even for versions that they will not run."""
    on_path = filter(None, (shutil.which(f"python3.{minor}") for minor in range(11, 30)))
    pyenv = (
        Path(os.environ.get("PYENV_ROOT", "~/.pyenv"))
        .expanduser()
        .glob("versions/*/bin/python3.1?")
    )
    found = sorted(map(Path, [*on_path, *pyenv]), key=lambda path: path.name, reverse=True)
    runs = (str(p) for p in found if not subprocess.run([p, "-V"], capture_output=True).returncode)
    return next(runs, None)


def install(session, *groups):
    session.install(".", *nox.project.dependency_groups(PROJECT, *groups))


def pytest(session, *backends):
    # The workers take the cores, so BLAS must not compete for them.
    one_thread = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    options = [f"--backend={backend}" for backend in backends]
    session.run("pytest", "-q", "-n", "auto", *options, *session.posargs, env=one_thread)


@nox.session
def lint(session):
    """Style, and the direction of imports."""
    install(session, "lint")
    session.run("ruff", "check", ".")
    session.run("ruff", "format", "--check", ".")
    session.run("lint-imports")


@nox.session
def types(session):
    """Strict mypy on the source."""
    install(session, "types", "torch")
    session.run("mypy")


@nox.session
def numpy(session):
    """The tests on NumPy, with no torch installed."""
    install(session, "test")
    pytest(session, "numpy")


@nox.session
def strict(session):
    """The tests on array-api-strict, which proves that the core keeps to the standard."""
    install(session, "test", "strict")
    pytest(session, "strict")


@nox.session
def torch(session):
    """The tests on CPU tensors, dense and sparse. A tensor made on the wrong device raises."""
    install(session, "test", "torch")
    pytest(session, "torch", "torch-sparse")


@nox.session(default=False)
def cuda(session):
    """The tests on a GPU. Without nox: pytest --backend=cuda --backend=cuda-sparse"""
    install(session, "test", "torch")
    session.run("pytest", "-q", "--backend=cuda", "--backend=cuda-sparse", *session.posargs)


@nox.session
@nox.parametrize("solver", ["superlu", "elimination"], ids=["superlu", "elimination"])
def sparse(session, solver):
    """The tests on a sparse solver that needs only SciPy."""
    install(session, "test")
    pytest(session, solver)


@nox.session(default=HAS_SUITESPARSE)
def cholmod_0_4(session):
    """The tests on scikit-sparse 0.4, built against the system's SuiteSparse."""
    session.install("scikit-sparse==0.4.16")
    install(session, "test")
    pytest(session, "cholmod")


@nox.session(default=HAS_CONDA, **CONDA)
def cholmod_0_5(session):
    """The tests on scikit-sparse 0.5 from conda-forge."""
    session.conda_install("scikit-sparse=0.5", channel="conda-forge")
    install(session, "test")
    pytest(session, "cholmod")


@nox.session
def oldest(session):
    """The tests on the oldest versions that pyproject.toml allows."""
    extras = PROJECT["project"]["optional-dependencies"]
    floors = [*PROJECT["project"]["dependencies"], *extras["plot"], *extras["progress"]]
    tools = nox.project.dependency_groups(PROJECT, "test")
    contemporaries = "pandas<3", "polars<1.30"  # Later ones need a later SciPy and scikit-learn.
    session.install(".", *(floor.replace(">=", "==") for floor in floors), *tools, *contemporaries)
    session.env["SCIPY_ARRAY_API"] = "1"  # Scikit-learn 1.6's checks do not import without it.
    pytest(session, "numpy", "superlu")


@nox.session(python=newest_python())
def newest(session):
    """The tests on the newest Python at hand."""
    install(session, "test")
    pytest(session, "numpy")


@nox.session
@nox.parametrize("source", ["wheel", "git"], ids=["wheel", "git"])
def installed(session, source):
    """The quickstart and a user's typed script, in a bare environment outside the checkout."""
    root = Path.cwd()
    with tempfile.TemporaryDirectory() as folder, session.chdir(folder):
        if source == "wheel":
            session.run("pip", "wheel", "-q", "--no-deps", str(root))
        session.install(
            *map(str, Path().glob("*.whl")) if source == "wheel" else [f"git+{root.as_uri()}"]
        )
        for script in ("examples/quickstart.py", "tests/user_script.py"):
            session.run("python", shutil.copy(root / script, folder))
        session.install("mypy")
        session.run("mypy", "--strict", "user_script.py")


@nox.session(default=False)
def soak(session):
    """A million steps of each estimator."""
    install(session, "test")
    session.run("python", "tests/soak.py", *session.posargs)


@nox.session
def docs(session):
    """Build the manual into build/docs, and run every example."""
    install(session, "test", "docs", "torch")
    session.run("sphinx-build", "-q", "-W", "--keep-going", "docs", "build/docs")
    session.run("pytest", "-q", "docs", "--doctest-modules", "--pyargs", "arraybandits")


def benchmark(session, script, *arguments):
    """A smoke run, unless rows are chosen with ``-- --all`` or ``-- -k REGEX``."""
    # These two pin OpenBLAS to older, slower kernels.
    native = {"OPENBLAS_CORETYPE": None, "OPENBLAS_L2_SIZE": None} if session.posargs else {}
    rows = session.posargs or ["--smoke"]
    session.run("python", f"benchmarks/{script}", *arguments, *rows, env=native)


@nox.session
def benchmarks(session):
    """Dense models and agents beside their peers. To measure, add: -- --all"""
    install(session, "peer", "other-peers", "torch")
    benchmark(
        session, "run.py", "dense", "tensors", "agents", "saving", "adaptive", "answers", "sweep"
    )
    benchmark(session, "device.py", "--device=cpu")


@nox.session(default=HAS_CONDA, **CONDA)
def sparse_benchmarks(session):
    """Sparse models beside a peer that runs on CHOLMOD. To measure, add: -- --all"""
    session.conda_install("scikit-sparse=0.5", channel="conda-forge")
    install(session, "peer")
    benchmark(session, "run.py", "sparse")


@nox.session(venv_backend="none", default=not (HAS_SUITESPARSE and HAS_CONDA))
def left_out(session):
    """Say which sessions this machine cannot run. In CI that is a failure."""
    report = session.error if os.environ.get("CI") else session.warn
    if not HAS_SUITESPARSE:
        report("Left out cholmod_0_4, which needs SuiteSparse (Debian: libsuitesparse-dev).")
    if not HAS_CONDA:
        report("Left out cholmod_0_5 and sparse_benchmarks, which need micromamba or conda.")
