"""All SQL, transactions, the queue and the embedded server."""
