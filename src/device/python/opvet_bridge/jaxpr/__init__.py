"""Traces a JAX reference by its jaxpr."""
