"""A Gaussian as arrays and plain values, which any backend can take up."""

from typing import Any

from scipy.sparse import issparse

from arraybandits.backend.precision import Prior
from arraybandits.backend.protocols import Backend
from arraybandits.inference.conjugate import add_precision
from arraybandits.inputs.parameters import positive
from arraybandits.posteriors.correction import Correction
from arraybandits.posteriors.draws import slices
from arraybandits.posteriors.gaussian import Gaussian
from arraybandits.posteriors.layouts import layout_for
from arraybandits.posteriors.sparse.rows import csr_parts, from_csr_parts


def export_gaussian(gaussian: Gaussian) -> dict[str, Any]:
    base = gaussian.base
    if gaussian.removed and not base.is_canonical:
        return export_gaussian(Gaussian(gaussian.refactored(), gaussian.mean))
    saved = {
        "layout": base.layout.name,
        "prior": _export_prior(base.prior),
        "precision": base.export(gaussian.recent_rows() if gaussian.recent else None),
        "scale": gaussian.scale,
    }
    if base.is_canonical:
        saved["removed"] = base.stack(gaussian.removed) if gaussian.removed else None
        return saved | {"anchor": gaussian.anchor, "correction": gaussian.correction.export()}
    return saved | {"anchor": gaussian.mean}


def restore_gaussian(saved: dict[str, Any], solver: str, backend: Backend) -> Gaussian:
    layout = layout_for(True, solver) if saved["layout"] == "sparse" else layout_for(False)
    base, rows = layout.restore(saved["precision"], _restore_prior(saved["prior"]), backend)
    anchor, scale = backend.asarray(saved["anchor"]), positive(saved["scale"], "the saved scale")
    if tuple(anchor.shape) != (base.size,) or (rows is not None and rows.shape[1] != base.size):
        raise ValueError("the saved state is malformed: its arrays differ in size")
    if "correction" in saved:
        removed = () if saved["removed"] is None else (backend.asarray(saved["removed"]),)
        correction = Correction.restore(saved["correction"], backend)
        return Gaussian(base, anchor, scale, correction, () if rows is None else (rows,), removed)
    if rows is None:
        return Gaussian(base, anchor, scale)
    # A correction belongs to one factor, and this solver's may differ from the saver's.
    # It is rebuilt without a fold, so that the same solver and seed give the same draws.
    gaussian, n_rows = Gaussian(base, anchor), rows.shape[0]
    for part in slices(n_rows, n_rows if gaussian.has_room_for(n_rows) else 1):
        gaussian = add_precision(gaussian, rows[part, :])
    return gaussian.scaled(scale)


def _export_prior(prior: Prior) -> dict[str, Any]:
    sparse = issparse(prior.precision)
    return prior._asdict() | ({"precision": csr_parts(prior.precision.tocsr())} if sparse else {})


def _restore_prior(saved: dict[str, Any]) -> Prior:
    prior = Prior(**saved)
    sparse = isinstance(prior.precision, dict)
    return prior._replace(precision=from_csr_parts(prior.precision)) if sparse else prior
