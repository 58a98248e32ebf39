"""Tables, figures, pictures of objects, and the HTML page."""
