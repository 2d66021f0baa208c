"""`isaac-tune check`: short real runs that find mistakes before a sweep starts."""
