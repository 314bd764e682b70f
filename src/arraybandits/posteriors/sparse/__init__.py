"""Precisions over only the columns that sparse rows have used."""
