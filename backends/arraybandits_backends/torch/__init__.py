"""PyTorch tensors on any device."""

from arraybandits_backends.torch.backend import TorchBackend

__all__ = ["TorchBackend"]
