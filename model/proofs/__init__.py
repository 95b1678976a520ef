"""What a person tells the prover. The files beside these are what it has found, and stored."""
