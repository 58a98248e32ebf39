"""Using a trained model: classify, detect and export."""
