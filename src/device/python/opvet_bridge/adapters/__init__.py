"""The ops of the catalogue in each framework: its own op, on the inputs as they are, repairing nothing."""
