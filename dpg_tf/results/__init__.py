"""The prediction table: its columns, its files, and the episodes in it."""
