"""A sandbox's only way out. Each sandbox has a proxy process of its own, so its network outlasts the daemon.

It starts with every agent and command, so it imports nothing but the standard library.
"""

PORT = 24114  # On the sandbox's own loopback.
