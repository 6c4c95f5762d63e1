"""Other tools' files, each as its makers write it, turned into a table that a study can import."""
