"""`cluster = "ray"`: a `vllm` or `local` provider whose models run on a Ray cluster.

A replica is a Ray actor around the ordinary provider. We say how many replicas each model should
have, and Ray places them, restarts them, and ends them with the run.
"""

from .provider import ClusterProvider as ClusterProvider
