"""The real engine and store on a virtual clock, among models of all that is outside them."""
