"""The analyst's page, the store behind it, and what verdicts say about the model."""
