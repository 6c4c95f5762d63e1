"""The CPU time and memory of every command and notebook function, and how they grow."""
