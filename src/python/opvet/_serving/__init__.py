"""The `opvet serve` process, and the caller as its worker."""
