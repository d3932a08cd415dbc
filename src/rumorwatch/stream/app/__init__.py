"""The Faust app, its commit order, and its metrics and health endpoints."""
