"""The experiment of the sketched-classifier paper."""
