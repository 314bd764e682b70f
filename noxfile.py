"""Every check of the project. ``nox`` runs all that need no GPU; ``nox -l`` lists them."""

import nox

nox.needs_version = ">=2025.2.9"
nox.options.default_venv_backend = "venv"

PROJECT = nox.project.load_toml("pyproject.toml")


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
    session.run("python", "examples/quickstart.py")


@nox.session
def strict(session):
    """The tests on array-api-strict, which proves that the core keeps to the standard."""
    install(session, "test", "strict")
    pytest(session, "strict")


@nox.session
def torch(session):
    """The tests on CPU tensors, where a tensor made on the wrong device raises."""
    install(session, "test", "torch")
    pytest(session, "torch")


@nox.session(default=False)
def cuda(session):
    """The tests on a GPU. Without nox: pytest --backend=cuda"""
    install(session, "test", "torch")
    session.run("pytest", "-q", "--backend=cuda", *session.posargs)


@nox.session
def docs(session):
    """Build the manual into build/docs, and run every example."""
    install(session, "test", "docs", "torch")
    session.run("sphinx-build", "-q", "-W", "--keep-going", "docs", "build/docs")
    session.run("pytest", "-q", "docs", "--doctest-modules", "--pyargs", "arraybandits")


@nox.session
def benchmarks(session):
    """A smoke run. To measure: nox -s benchmarks -- [-k REGEX | --all]"""
    install(session, "benchmarks", "torch")
    # These two pin OpenBLAS to older, slower kernels.
    native = {"OPENBLAS_CORETYPE": None, "OPENBLAS_L2_SIZE": None} if session.posargs else {}
    session.run("python", "benchmarks/run.py", *session.posargs or ["--smoke"], env=native)
