"""`watch`: judges each op call of a model's step. Only `entry` can be imported without PyTorch."""
