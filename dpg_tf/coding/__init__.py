"""Human coding from ELAN and BORIS."""
