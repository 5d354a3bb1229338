"""Training ensembles, in which a training row can reach only one member."""
