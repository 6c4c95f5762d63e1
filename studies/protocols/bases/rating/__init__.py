"""Protocols that have a person described and the description rated."""
