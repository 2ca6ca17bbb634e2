"""Windows: each worker is held in a Job Object. Its files and network are not confined."""
