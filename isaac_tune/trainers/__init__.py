"""What is known of trainers: their command lines, dumped configurations and checkpoints."""
