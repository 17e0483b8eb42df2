"""From facts to verdicts. Nothing here starts a process."""
