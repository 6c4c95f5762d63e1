"""From studies to their site."""
