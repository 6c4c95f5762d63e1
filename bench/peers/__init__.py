"""hustings beside other clients, on one workload against the simulator. POSIX only.

Run it as `python -m hustings.bench.peers`. Its figures compare within one run only.
"""
