"""Functions of tensors: surrogates, encoders, populations and losses."""
