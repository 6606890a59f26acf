"""The gateway's and policyd's own logic, run together through seeded faults."""
