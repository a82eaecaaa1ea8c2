"""What people type, and who they are to us."""
