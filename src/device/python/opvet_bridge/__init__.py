"""Serves Python kernels and frameworks to opvet. Kernel files never import it."""
