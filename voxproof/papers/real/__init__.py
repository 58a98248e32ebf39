"""The real-scan benchmark: how much CAD models, real scans and a sensor's hints are each worth."""
