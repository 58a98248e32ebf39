"""The modal fusion paper's experiments."""
