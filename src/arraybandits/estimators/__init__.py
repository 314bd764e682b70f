"""The public models. Each validates its input, delegates, and shapes the result."""
