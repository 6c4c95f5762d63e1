"""Seeded studies with a known truth, and how often their reports say what is not so.

Each module in `reports/` lists the `SCENARIOS` of one report. It may also have `real(data)`, which
gives those that it makes from the real answers in a folder.
"""
