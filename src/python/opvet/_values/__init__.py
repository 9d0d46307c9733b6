"""The caller's tensors, containers and modules: reading them, copying them, and putting them back."""
