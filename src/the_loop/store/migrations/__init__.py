"""Each version's SQL, and the only code that knows how earlier versions stored things."""
