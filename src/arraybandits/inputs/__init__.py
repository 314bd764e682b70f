"""Reads what users pass, and refuses what cannot be used with an error that names the cause."""
