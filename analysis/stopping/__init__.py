"""Stopping early: in which order to ask, and when the rest of a study would add too little."""
