"""The measurements. Each takes the bench, and returns figures that JSON can hold."""
