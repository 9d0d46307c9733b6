"""Kernels of real libraries, a module for each. A module's ENTRIES are functions that return an Entry."""
