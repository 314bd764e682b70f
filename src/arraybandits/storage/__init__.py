"""Saving to files that hold only arrays and plain values, and loading from them."""
