"""Conversion between sparse tensors and SciPy."""

import warnings
from typing import Any

import torch
from scipy.sparse import coo_array, csr_array

# Torch warns once in a process that CSR is in beta. Spend that warning here, where it is not
# the user's doing.
with warnings.catch_warnings(action="ignore"):
    torch.zeros(1, 1, device="cpu").to_sparse_csr()


def to_scipy(tensor: Any) -> Any:
    if tensor.dense_dim():
        return tensor.to_dense().numpy(force=True)
    tensor = tensor.detach().to(torch.complex128 if tensor.is_complex() else torch.float64).cpu()
    if tensor.layout is torch.sparse_csr and tensor.ndim == 2:
        parts = tensor.values(), tensor.col_indices(), tensor.crow_indices()
        return csr_array(tuple(part.numpy() for part in parts), shape=tensor.shape)
    tensor = tensor.to_sparse_coo().coalesce()
    return coo_array((tensor.values().numpy(), tensor.indices().numpy()), shape=tensor.shape)


def from_scipy(matrix: Any, dtype: torch.dtype, device: torch.device) -> torch.Tensor:
    matrix = matrix.tocsr(copy=True)
    matrix.sum_duplicates()  # Torch needs each row's columns sorted and distinct.
    pointers, columns, values = map(torch.from_numpy, (matrix.indptr, matrix.indices, matrix.data))
    return torch.sparse_csr_tensor(
        pointers, columns, values, matrix.shape, dtype=dtype, device=device, check_invariants=False
    )
