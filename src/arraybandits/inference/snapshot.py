"""A Gaussian as arrays and plain values, which any backend can take up."""

from typing import Any

from arraybandits.backend.precision import Prior
from arraybandits.backend.protocols import Backend
from arraybandits.inference.conjugate import add_precision
from arraybandits.posteriors.correction import Correction
from arraybandits.posteriors.gaussian import Gaussian
from arraybandits.posteriors.layouts import layout_for


def export_gaussian(gaussian: Gaussian) -> dict[str, Any]:
    base = gaussian.base
    saved = {
        "layout": base.layout.name,
        "prior": base.prior._asdict(),
        "precision": base.export(gaussian.recent_rows() if gaussian.recent else None),
        "scale": gaussian.scale,
    }
    if base.is_canonical:
        return saved | {"anchor": gaussian.anchor, "correction": gaussian.correction.export()}
    return saved | {"anchor": gaussian.mean}


def restore_gaussian(saved: dict[str, Any], solver: str, backend: Backend) -> Gaussian:
    layout = layout_for(True, solver) if saved["layout"] == "sparse" else layout_for(False)
    base, rows = layout.restore(saved["precision"], Prior(**saved["prior"]), backend)
    anchor, scale = backend.asarray(saved["anchor"]), saved["scale"]
    if rows is None:
        return Gaussian(base, anchor, scale)
    if "correction" in saved:
        return Gaussian(
            base, anchor, scale, Correction.restore(saved["correction"], backend), (rows,)
        )
    # A correction belongs to one factor, and this solver's may differ from the saver's.
    return add_precision(Gaussian(base, anchor), rows).scaled(scale)
