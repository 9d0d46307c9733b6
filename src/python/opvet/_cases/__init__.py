"""From the caller's call to the cases of a spec."""
