"""Local speaker activities, their clustering, and speaker turns."""
