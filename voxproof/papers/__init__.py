"""The papers' experiments: which runs each needs, and the tables and figures made from their results."""
