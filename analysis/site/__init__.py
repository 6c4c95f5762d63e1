"""One static site over several studies and all their waves."""
