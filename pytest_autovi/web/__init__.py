"""The web page of `autovi serve`. It holds no statistics of its own."""
