"""The vocabulary: specs, call outcomes, ballots, the escalation rule and errors. No I/O."""
