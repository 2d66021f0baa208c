"""Telling the user of the verdict, a failure or a stall."""
