"""What every chat platform needs, whatever its protocol."""
