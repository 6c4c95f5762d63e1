"""Protocols that ask under a design of layouts, keys and personas."""
