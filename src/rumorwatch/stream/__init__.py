"""The worker, which runs the engine on Kafka topics as a Faust app."""
