"""What must not leave the controller, taken out once for every export."""
