"""Pictures. Each is a matplotlib Figure made without pyplot, so no window or state is shared."""
