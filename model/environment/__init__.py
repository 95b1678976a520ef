"""What happens to an owner: users, crashes, Shell processes and timers."""
