"""macOS: workers are confined by Seatbelt, and reach the network through an HTTP proxy."""
