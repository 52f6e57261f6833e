"""Between a method and TRL's `GRPOTrainer`: in a user's script, or fed by one of our learners."""
