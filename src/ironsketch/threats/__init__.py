"""What an attacker may change, and the worst that such a change can do."""
