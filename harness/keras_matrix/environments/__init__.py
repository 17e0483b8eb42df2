"""From a declaration to files on disk: resolving, locking and installing an environment's layers."""
