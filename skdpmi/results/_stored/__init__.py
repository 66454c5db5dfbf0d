"""What each measurement left in a profile, as typed objects."""
