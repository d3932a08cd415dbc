"""Runs history through the engine, in this process or through Kafka."""
