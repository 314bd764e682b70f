"""Judges policies: on logs, and in simulation."""
