"""The user's package-manager settings, as a sandbox gets them: the same registries, with the logins taken out."""
