"""Put concepts into words."""
