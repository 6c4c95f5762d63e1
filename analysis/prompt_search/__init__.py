"""What is particular to the page of a prompt search."""
