"""What an administrator sees and does. The commands and the console are thin layers on this."""
