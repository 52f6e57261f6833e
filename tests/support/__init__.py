"""What tests in more than one file share."""
