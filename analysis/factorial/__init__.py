"""What the compass and classification share: scores of whole runs under a design of prompts."""
