"""What a log says: which releases ran, what failed, and what to do about it."""
