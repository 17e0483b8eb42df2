rules:
  unpinned-uses:
    config:
      policies:
        # GitHub's own actions go by tag until someone has verified a commit to pin. Any other needs a commit.
        actions/*: ref-pin
        "*": hash-pin
