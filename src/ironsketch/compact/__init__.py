"""The best model within a byte budget: selecting features, hardening and rounding."""
