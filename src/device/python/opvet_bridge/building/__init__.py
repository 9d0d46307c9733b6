"""The graph of a trace, and the formulas that every front end shares. It needs no framework."""
