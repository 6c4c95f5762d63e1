"""Whole runs on a real Ray cluster of several nodes, all on this machine's loopback."""
