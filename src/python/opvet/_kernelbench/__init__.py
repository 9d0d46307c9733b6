"""The Python half of `opvet kernelbench`."""
