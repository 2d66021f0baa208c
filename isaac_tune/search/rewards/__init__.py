"""What `auto` does when reward weights are searched."""
