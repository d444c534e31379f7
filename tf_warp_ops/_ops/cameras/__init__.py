"""Moving points from one camera to another."""
