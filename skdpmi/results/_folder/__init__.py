"""A profile's folder: its layout, who may write to it, and how it is written and read."""
