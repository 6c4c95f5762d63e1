"""Replies that were collected elsewhere, which a study names as `imported`.

They never enter the store. The files are the record, and an index beside the study makes them
quick to read. A row that lacks a stage is a conversation like any other, in an arm whose
fingerprint covers what its rows say, so no verdict outlives the reply that it is about.
"""
