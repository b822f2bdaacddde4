"""The network, its folder on disk, and the runners that predict with it."""
