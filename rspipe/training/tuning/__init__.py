"""Fine-tuning a model on a user's labels, and whether that made it better."""
