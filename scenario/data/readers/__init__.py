"""Each kind of data file, read into columns of text."""
