"""How robust any model on a data set can be."""
