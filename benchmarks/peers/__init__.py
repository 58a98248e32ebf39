"""The same work as a user would write it with other libraries. Nothing here is part of the product."""
