"""Arrays and frames in; tables, figures and reports out. No network, no SQL.

Importing this package loads nothing: pandas, scipy and matplotlib come with its subpackages.
"""
