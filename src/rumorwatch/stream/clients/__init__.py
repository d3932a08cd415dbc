"""Kafka clients: connection settings, admin requests and producers."""
