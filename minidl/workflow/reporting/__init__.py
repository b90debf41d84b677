"""The report's page, and the evidence that it shows."""
