"""AMP, written from its specification and sharing no code with the proxy."""
