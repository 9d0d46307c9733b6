"""What one run of a kernel or a reference shows of its code, for the search of `explore`."""
