"""How work is judged: by the daemon, by a critic and by people."""
