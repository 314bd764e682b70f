"""How data and time change a posterior."""
