"""Export for TF Serving, and a client that predicts through it."""
