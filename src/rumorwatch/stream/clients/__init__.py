"""Kafka clients: connection settings, admin requests, producers and consumers."""
