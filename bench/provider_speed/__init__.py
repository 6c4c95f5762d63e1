"""`hustings bench`: how fast a study's models answer its own prompts, and what the study will take.

Calls go straight to the providers. Nothing is retried, and the study's store is never written.
"""
